// Exact draws from the values that a group has not seen. Values are numbered from 0.
//
// The values lie on a line, each as long as its weight. Those that may not be drawn are holes in
// it. A draw is a point on the line without its holes, so its cost does not depend on their share.
#pragma once

#include <cstdint>
#include <span>

namespace feedline {

// Puts each of `values` at the `next` place of its group in `seen`.
void place_seen(std::span<const int64_t> groups, std::span<const int64_t> values,
                std::span<int64_t> next, std::span<uint32_t> seen);

// Leaves the distinct values of each group in rising order, and moves `offsets` to match.
void sort_seen(std::span<int64_t> offsets, std::span<uint32_t> seen);

// Writes for each of `seen` the weight of the values before it that its group has not seen.
void weigh_seen(std::span<const int64_t> offsets, std::span<const uint32_t> seen,
                std::span<const int64_t> edges, std::span<int64_t> free_before);

// What negatives are drawn from. `ids` has the id of each value, and `edges[v]` the weight of all
// values before v, with the total at the end. Group g has seen `seen[offsets[g]..offsets[g+1])`.
// `free_before` is empty where all weights are 1.
struct Population {
  std::span<const int64_t> ids, edges, offsets;
  std::span<const uint32_t> seen;
  std::span<const int64_t> free_before;
};

// The entries that get negatives. Those of one row stand together.
struct Positives {
  std::span<const int64_t> ids;
  std::span<const int64_t> groups;  // -1 for a group that has seen nothing
  std::span<const int64_t> places;  // of each entry's row; with `key`, it seeds the draws
  std::span<const int64_t> within;  // each entry's number within its row; empty for all 0
};

// Fills `out` [entries, count] with ids. Gives the first entry that has too few left, or -1.
int64_t draw_negatives(const Population& population, const Positives& positives, uint64_t key,
                       bool distinct, std::span<int64_t> out);

}  // namespace feedline
