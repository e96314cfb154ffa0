// An endless sequence of rows in which each class has its share of every stretch.
#pragma once

#include <cstdint>
#include <span>

namespace feedline {

// A binary tree over n classes. Nodes 0 to n - 1 are the classes, and the last node is the root.
struct MixTree {
  std::span<const int64_t> weights;   // of each node; above 0, and the sum of its children's
  std::span<const int64_t> children;  // of node n + i, at 2 * i and 2 * i + 1
  // Class c has the rows `members[offsets[c]..offsets[c + 1])`.
  std::span<const int64_t> offsets, members;
};

// Replaces each of `places`, counted from `first`, by the row that stands there.
void mix_rows(const MixTree& tree, uint64_t key, uint64_t first, std::span<int64_t> places);

}  // namespace feedline
