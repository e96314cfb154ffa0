#include "order/shuffles.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include "order/permutation.h"
#include "random.h"

namespace feedline {
namespace {

// Takes off the front of `places` those that lie in [first, end), counted from `first`.
std::span<int64_t> take_run(std::span<int64_t>& places, int64_t first, int64_t end) {
  size_t count = 0;
  while (count < places.size() && places[count] >= first && places[count] < end) {
    places[count++] -= first;
  }
  return std::exchange(places, places.subspan(count)).first(count);
}

}  // namespace

void draw(std::span<int64_t> places, uint64_t bound, uint64_t key) {
  for (int64_t& place : places) place = scale_to(derive(key, place), bound);
}

void permute_between(std::span<const int64_t> edges, uint64_t key, std::span<int64_t> places) {
  if (edges.empty() || edges[0] != 0 || !std::ranges::is_sorted(edges)) {
    throw std::invalid_argument("edges must rise from 0");
  }
  while (!places.empty()) {
    const auto end = std::ranges::upper_bound(edges, places[0]);
    if (end == edges.begin() || end == edges.end()) throw std::out_of_range("no such place");
    const std::span<int64_t> run = take_run(places, end[-1], *end);
    Permutation(*end - end[-1], derive(key, end - edges.begin())).apply(run);
    for (int64_t& place : run) place += end[-1];
  }
}

MovingWindow::MovingWindow(int64_t rows, int64_t block_rows, int64_t window, uint64_t key)
    : rows_(rows), block_rows_(block_rows), window_(window) {
  if (rows >> 56 || window >> 24 || block_rows < 1 || window < 1 || rows / block_rows < window) {
    throw std::invalid_argument("the window must fit into the rows");
  }
  full_blocks_ = rows / block_rows;
  short_rows_ = rows % block_rows;
  Random random(key);
  blocks_before_short_ = random.below(full_blocks_ + 1);
  block_key_ = random.bits();
  round_key_ = random.bits();
  lane_key_ = random.bits();
  // Slots take turns among `window` regions of the data, so that data sorted by label or by time
  // is in proportion in each window. A golden stride spreads the turns of an unfinished lap too.
  int64_t stride = window * 618 / 1000;
  while (std::gcd(stride, window) != 1) ++stride;
  const int64_t first = random.below(window);
  std::vector<int64_t> turn_of(window);
  for (int64_t turn = 0; turn < window; ++turn) turn_of[(first + turn * stride) % window] = turn;
  regions_.resize(window);
  int64_t blocks = 0;
  for (const int64_t turn : turn_of) {
    regions_[turn] = {blocks, full_blocks_ / window + (turn < full_blocks_ % window)};
    blocks += regions_[turn].blocks;
  }
}

int64_t MovingWindow::block_start(int64_t slot) const {
  if (slot < 0 || slot > full_blocks_) throw std::out_of_range("no such slot");
  if (slot == full_blocks_) return blocks_before_short_ * block_rows_;
  const Region& region = regions_[slot % window_];
  int64_t block = slot / window_;
  Permutation(region.blocks, derive(block_key_, slot % window_)).apply({&block, 1});
  block += region.first_block;
  return block * block_rows_ + (block >= blocks_before_short_ ? short_rows_ : 0);
}

void MovingWindow::apply(std::span<int64_t> places) const {
  while (!places.empty()) {
    if (places[0] < 0 || places[0] >= rows_) throw std::out_of_range("no such place");
    const int64_t round = places[0] / block_rows_, first = round * block_rows_;
    apply_in_round(round, take_run(places, first, std::min(first + block_rows_, rows_)));
  }
}

// Each offset within a block has a lane of the window, the same in all rounds, so it meets every
// slot once. Offsets that the short block lacks wrap around one slot earlier.
void MovingWindow::apply_in_round(int64_t round, std::span<int64_t> places) const {
  const int64_t length = round < full_blocks_ ? block_rows_ : short_rows_;
  Permutation(length, derive(round_key_, round)).apply(places);
  std::vector<int64_t> starts(2 * window_, -1);
  for (int64_t& offset : places) {
    const int64_t lane = scale_to(derive(lane_key_, offset), window_);
    const bool in_short = offset < short_rows_;
    int64_t& start = starts[2 * lane + in_short];
    if (start < 0) start = block_start((round + lane) % (full_blocks_ + in_short));
    offset += start;
  }
}

}  // namespace feedline
