// The loader's orders, as functions from places in an epoch to rows. All work in place, and
// throw std::out_of_range for a place outside the epoch.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace feedline {

// Each place becomes a number below `bound` that depends on that place and the key alone.
void draw(std::span<int64_t> places, uint64_t bound, uint64_t key);

// Permutes each stretch between two of the rising `edges` by itself.
void permute_between(std::span<const int64_t> edges, uint64_t key, std::span<int64_t> places);

// Blocks of rows stand in shuffled slots, and the epoch is one round a slot. A round is as long as
// a block and takes its rows evenly from the `window` slots that begin at its own, wrapping around.
class MovingWindow {
 public:
  MovingWindow(int64_t rows, int64_t block_rows, int64_t window, uint64_t key);

  // The first row of the block in a slot. A short block, if there is one, has the last slot.
  int64_t block_start(int64_t slot) const;
  void apply(std::span<int64_t> places) const;

 private:
  struct Region {
    int64_t first_block, blocks;
  };

  void apply_in_round(int64_t round, std::span<int64_t> places) const;

  int64_t rows_, block_rows_, window_, full_blocks_, short_rows_;
  int64_t blocks_before_short_;
  uint64_t block_key_, round_key_, lane_key_;
  std::vector<Region> regions_;  // in the order of their turns
};

}  // namespace feedline
