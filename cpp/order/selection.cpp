#include "order/selection.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <stdexcept>

#include "order/permutation.h"
#include "random.h"

namespace feedline {
namespace {

int place_of_set_bit(uint64_t word, int64_t rank) {
  int place = 0;
  for (int width = 32; width > 0; width /= 2) {
    const int below = std::popcount((word >> place) & ((uint64_t{1} << width) - 1));
    const bool past = rank >= below;
    rank -= past ? below : 0;
    place += past ? width : 0;
  }
  return place;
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

}  // namespace

void select_bits(std::span<const uint64_t> words, std::span<const int64_t> counts,
                 std::span<int64_t> positions) {
  for (int64_t& position : positions) {
    if (position < 0 || position >= counts.back()) throw std::out_of_range("no such position");
    size_t group = 0;
    for (size_t span = counts.size(); span > 1; span -= span / 2) {
      group += counts[group + span / 2] <= position ? span / 2 : 0;
    }
    int64_t rank = position - counts[group];
    size_t word = group * kWordsPerCount;
    for (; rank >= std::popcount(words[word]); ++word) rank -= std::popcount(words[word]);
    position = static_cast<int64_t>(word * 64) + place_of_set_bit(words[word], rank);
  }
}

void select_share(std::span<const int64_t> sizes, size_t part, uint64_t key,
                  std::span<int64_t> positions) {
  const uint64_t total = std::accumulate(sizes.begin(), sizes.end(), uint64_t{0});
  const auto before = [&](uint64_t run) {
    return deal(sizes, part, total, std::min(run * kRunRows, total));
  };
  for (int64_t& position : positions) {
    if (position < 0 || position >= sizes[part]) throw std::out_of_range("no such position");
    const uint64_t wanted = position;
    uint64_t run = static_cast<uint128>(wanted) * total / sizes[part] / kRunRows;
    Dealt start = before(run);
    while (start.own > wanted) start = before(--run);
    Dealt end = before(run + 1);
    for (; end.own <= wanted; end = before(++run + 1)) start = end;
    position = static_cast<int64_t>(end.earlier - start.earlier + wanted - start.own);
    Permutation(std::min(kRunRows, total - run * kRunRows), derive(key, run)).apply({&position, 1});
    position += static_cast<int64_t>(run * kRunRows);
  }
}

}  // namespace feedline
