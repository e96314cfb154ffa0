#include "order/radix.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

namespace feedline {
namespace {

using Words = std::span<uint64_t>;

constexpr size_t kMostInserted = 24;
constexpr size_t kSpareWords = 1 << 18;
constexpr int kMostBitsInPlace = 8, kMostBits = 12;

// The highest bits in which some words differ, and where the words of each of their values begin.
struct Digit {
  Digit(Words words, int most_bits) {
    uint64_t differing = 0;
    for (const uint64_t word : words) differing |= word ^ words[0];
    const int width = std::bit_width(differing), bits = std::min(width, most_bits);
    shift = width - bits;
    mask = (uint64_t{1} << bits) - 1;
    starts.resize(mask + 2);
    for (const uint64_t word : words) ++starts[of(word) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
  }

  size_t of(uint64_t word) const { return word >> shift & mask; }

  int shift;
  uint64_t mask;
  std::vector<size_t> starts;
};

void deal_through(Words spare, Words words, const Digit& digit) {
  std::vector<size_t> next = digit.starts;
  for (const uint64_t word : words) spare[next[digit.of(word)]++] = word;
  std::ranges::copy(spare.first(words.size()), words.begin());
}

// Each swap puts one word in its place. What it brings back waits for the next round, so that no
// swap depends on the one before.
void deal_in_place(Words words, const Digit& digit) {
  std::vector<size_t> next = digit.starts;
  for (size_t placed = 0; placed < words.size();) {
    for (size_t value = 0; value <= digit.mask; ++value) {
      for (size_t at = next[value]; at < digit.starts[value + 1]; ++at, ++placed) {
        std::swap(words[at], words[next[digit.of(words[at])]++]);
      }
    }
  }
}

// Afterwards, no word lies further than kMostInserted from its place.
void sort_roughly(Words words, Words spare) {
  const bool fits = words.size() <= spare.size();
  const int bits = std::min<int>(std::bit_width(words.size()), fits ? kMostBits : kMostBitsInPlace);
  const Digit digit(words, bits);
  fits ? deal_through(spare, words, digit) : deal_in_place(words, digit);
  for (size_t value = 0; digit.shift && value <= digit.mask; ++value) {
    const size_t start = digit.starts[value], count = digit.starts[value + 1] - start;
    if (count > kMostInserted) sort_roughly(words.subspan(start, count), spare);
  }
}

}  // namespace

void sort_words(Words words) {
  std::vector<uint64_t> spare(std::min(words.size(), kSpareWords));
  if (words.size() > kMostInserted) sort_roughly(words, spare);
  for (size_t done = 1; done < words.size(); ++done) {
    const uint64_t word = words[done];
    size_t at = done;
    for (; at > 0 && words[at - 1] > word; --at) words[at] = words[at - 1];
    words[at] = word;
  }
}

}  // namespace feedline
