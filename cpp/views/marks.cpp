#include "views/marks.h"

#include <array>
#include <stdexcept>

#include "bits.h"
#include "prefetch.h"

namespace feedline {
namespace {

constexpr size_t kPositionsAhead = 8;

// kPlaceInByte[b][n] is the place of the n-th set bit of b.
constexpr auto kPlaceInByte = [] {
  std::array<std::array<uint8_t, 8>, 256> places{};
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0, n = 0; bit < 8; ++bit) {
      if (byte >> bit & 1) places[byte][n++] = bit;
    }
  }
  return places;
}();

// `running` are the word's running counts.
int place_in_word(uint64_t word, uint64_t running, uint64_t n) {
  const int shift = 8 * counts_within(running, n);
  return shift + kPlaceInByte[word >> shift & 0xff][n - (running << 8 >> shift & 0xff)];
}

}  // namespace

void mark_bits(std::span<const uint64_t> words, std::span<int64_t> marks) {
  uint64_t seen = 0, next = 0;
  for (size_t at = 0; at < words.size() && next < marks.size(); ++at) {
    const uint64_t running = running_counts(words[at]), n = next * kBitsPerMark - seen;
    if (n < running >> 56) marks[next++] = 64 * at + place_in_word(words[at], running, n);
    seen += running >> 56;
  }
  if (next < marks.size()) throw std::invalid_argument("there are too few bits for these marks");
}

void select_marked(std::span<const uint64_t> words, std::span<const int64_t> marks,
                   std::span<const int64_t> positions, std::span<int64_t> places) {
  if (places.size() != positions.size()) throw std::invalid_argument("one place each is needed");
  // In a loop of their own, the waits for the marks overlap.
  for (size_t i = 0; i < positions.size(); ++i) {
    const uint64_t mark = static_cast<uint64_t>(positions[i]) / kBitsPerMark;
    if (mark >= marks.size()) throw std::out_of_range("no such position");
    places[i] = marks[mark];
  }
  const auto word_at = [&](size_t at) { return at < words.size() ? words[at] : 0; };
  for (size_t i = 0; i < positions.size(); ++i) {
    if (i + kPositionsAhead < positions.size()) prefetch(words, places[i + kPositionsAhead] / 64);
    // The 64 bits from the mark on, and further ones only if these do not reach.
    uint64_t n = positions[i] % kBitsPerMark;
    for (uint64_t place = places[i];; place += 64) {
      if (place / 64 >= words.size()) throw std::out_of_range("no such position");
      const uint64_t word = words[place / 64] >> place % 64 | word_at(place / 64 + 1)
                                                                  << 1 << (63 - place % 64);
      const uint64_t running = running_counts(word);
      if (n < running >> 56) {
        places[i] = place + place_in_word(word, running, n);
        break;
      }
      n -= running >> 56;
    }
  }
}

}  // namespace feedline
