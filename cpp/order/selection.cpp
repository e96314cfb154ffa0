#include "order/selection.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "bits.h"
#include "order/permutation.h"
#include "random.h"

namespace feedline {
namespace {

// No branch depends on the bits: shuffled positions would mispredict each.
int64_t place_of_set_bit(std::span<const uint64_t> words, uint64_t rank) {
  uint64_t word = 0, before = 0, seen = 0;
  for (const uint64_t bits : words.first(kWordsPerCount - 1)) {
    const uint64_t count = running_counts(bits) >> 56, past = (seen += count) <= rank;
    word += past;
    before += count & -past;
  }
  rank = (rank - before) % 64;
  const uint64_t counts = running_counts(words[word]);
  const int shift = 8 * counts_within(counts, rank) % 64;
  rank -= (counts << 8 >> shift) & 0xff;
  const uint64_t spread = ((words[word] >> shift) & 0xff) * kEachByte & 0x8040201008040201;
  const uint64_t bit_a_byte = (spread + 0x7f * kEachByte) >> 7 & kEachByte;
  return word * 64 + shift + counts_within(bit_a_byte * kEachByte, rank);
}

struct Dealt {
  uint64_t earlier;  // rows that went to the parts before
  uint64_t own;
};

// How the first `rows` of `total` are dealt. Each part takes its share of what the parts before
// it left, so no count ever falls as `rows` grows.
Dealt deal(std::span<const int64_t> sizes, size_t part, uint64_t total, uint64_t rows) {
  Dealt dealt{0, 0};
  for (size_t p = 0; p <= part; ++p) {
    dealt.earlier += dealt.own;
    dealt.own = total ? static_cast<uint128>(rows) * sizes[p] / total : 0;
    rows -= dealt.own;
    total -= sizes[p];
  }
  return dealt;
}

void check_counts(size_t words, size_t counts) {
  if (counts == 0 || words != (counts - 1) * kWordsPerCount) {
    throw std::invalid_argument("the counts are not those of the words");
  }
}

}  // namespace

void count_bits(std::span<const uint64_t> words, std::span<int64_t> counts) {
  check_counts(words.size(), counts.size());
  int64_t total = counts[0] = 0;
  for (size_t word = 0; word < words.size(); ++word) {
    counts[word / kWordsPerCount + 1] = total += running_counts(words[word]) >> 56;
  }
}

void select_bits(std::span<const uint64_t> words, std::span<const int64_t> counts,
                 std::span<int64_t> positions) {
  check_counts(words.size(), counts.size());
  for (const int64_t position : positions) {
    if (position < counts[0] || position >= counts.back())
      throw std::out_of_range("no such position");
  }
  // Several searches go side by side, so that their waits for memory overlap.
  constexpr size_t kLanes = 16;
  for (size_t done = 0; done < positions.size(); done += kLanes) {
    const auto lanes = positions.subspan(done, std::min(kLanes, positions.size() - done));
    size_t groups[kLanes] = {};
    for (size_t span = counts.size() - 1; span > 1; span -= span / 2) {
      for (size_t i = 0; i < lanes.size(); ++i) {
        groups[i] += (counts[groups[i] + span / 2] <= lanes[i]) * (span / 2);
      }
    }
    for (size_t i = 0; i < lanes.size(); ++i) {
      const size_t word = groups[i] * kWordsPerCount;
      lanes[i] = word * 64 + place_of_set_bit(words.subspan(word), lanes[i] - counts[groups[i]]);
    }
  }
}

void select_share(std::span<const int64_t> sizes, size_t part, uint64_t key,
                  std::span<int64_t> positions) {
  if (part >= sizes.size() || std::ranges::min(sizes) < 0) throw std::out_of_range("no such part");
  const uint64_t total = std::accumulate(sizes.begin(), sizes.end(), uint64_t{0});
  const auto before = [&](uint64_t run) {
    return deal(sizes, part, total, std::min(run * kRunRows, total));
  };
  // Whole runs share one permutation, which is several times faster than one each. Every run
  // rotates its rows before and after it by amounts of its own.
  const uint64_t whole_runs = total / kRunRows;
  const Permutation whole(kRunRows, key), last(total % kRunRows, derive(key, whole_runs));
  std::vector<uint64_t> runs(positions.size());
  std::vector<int64_t> places(positions.size());
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] < 0 || positions[i] >= sizes[part])
      throw std::out_of_range("no such position");
    const uint64_t wanted = positions[i];
    uint64_t run = static_cast<uint128>(wanted) * total / sizes[part] / kRunRows;
    Dealt start = before(run);
    while (start.own > wanted) start = before(--run);
    Dealt end = before(run + 1);
    for (; end.own <= wanted; end = before(++run + 1)) start = end;
    runs[i] = run;
    positions[i] = static_cast<int64_t>(end.earlier - start.earlier + wanted - start.own);
    places[i] = (positions[i] + derive(key, run)) % kRunRows;
  }
  whole.apply(places);
  for (size_t i = 0; i < positions.size(); ++i) {
    if (runs[i] == whole_runs) {
      last.apply(positions.subspan(i, 1));
    } else {
      positions[i] = (places[i] + (derive(key, runs[i]) >> 32)) % kRunRows;
    }
    positions[i] += static_cast<int64_t>(runs[i] * kRunRows);
  }
}

}  // namespace feedline
