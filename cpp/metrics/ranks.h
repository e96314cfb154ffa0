// The ranks of true items among the scores of all items.
#pragma once

#include <cstdint>
#include <span>

namespace feedline {

// Some items of each row, with their scores: row r has those from `offsets[r]` to `offsets[r + 1]`.
struct ScoredItems {
  std::span<const int64_t> offsets, items;
  std::span<const double> scores;
};

// For each of `own`, how many of its row's `width` scores are at least as high. Rows without any of
// `own` are not read. Returns the first other row that has a NaN, or -1.
template <class Score>
int64_t count_at_least(std::span<const Score> scores, size_t width, const ScoredItems& own,
                       std::span<int64_t> counts);

// Turns those counts for the true items into ranks. Excluded items no longer count, unless they are
// true, and tied true items take successive ranks. A repeated item has one rank.
void settle_ranks(const ScoredItems& own, const ScoredItems& excluded, std::span<int64_t> counts);

}  // namespace feedline
