#include "order/permutation.h"

#include <bit>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "random.h"

namespace feedline {
namespace {

// 32 pseudo-random bits. The two multiplications keep neighbouring halves unrelated.
uint64_t scramble(uint64_t half, uint64_t key) {
  const uint64_t bits = (half ^ key) * 0xbf58476d1ce4e5b9;
  return ((bits ^ (bits >> 32)) * 0x94d049bb133111eb) >> 32;
}

}  // namespace

Permutation::Permutation(uint64_t size, uint64_t key) : size_(size) {
  if (size >> 56) throw std::length_error("too many rows to permute");
  Random random(key);
  if (size <= kTableSize) {
    std::iota(table_.begin(), table_.begin() + size, 0);
    for (uint64_t left = size; left > 1; --left) {
      std::swap(table_[left - 1], table_[random.below(left)]);
    }
    return;
  }
  low_bits_ = std::bit_width(size - 1) / 2;
  high_count_ = ((size - 1) >> low_bits_) + 1;
  // Two positions keep their distance through r rounds with a chance of 2^(-low_bits * r / 2) more
  // than they should. That stays below a 250th of the fair chance, 1 / size.
  rounds_ = low_bits_ >= 9 ? 6 : low_bits_ >= 6 ? 8 : kMostRounds;
  for (int round = 0; round < rounds_; ++round) keys_[round] = random.bits();
}

// Several values go through the rounds side by side, which hides the multiplier's latency.
template <int kLanes>
void Permutation::encipher(int64_t* values) const {
  const uint64_t low_mask = (uint64_t{1} << low_bits_) - 1;
  uint64_t high[kLanes], low[kLanes];
  for (int i = 0; i < kLanes; ++i) {
    high[i] = static_cast<uint64_t>(values[i]) >> low_bits_;
    low[i] = values[i] & low_mask;
  }
  for (int round = 0; round < rounds_; round += 2) {
    for (int i = 0; i < kLanes; ++i) {
      high[i] += (scramble(low[i], keys_[round]) * high_count_) >> 32;
      high[i] -= high[i] >= high_count_ ? high_count_ : 0;
    }
    for (int i = 0; i < kLanes; ++i) {
      low[i] = (low[i] + scramble(high[i], keys_[round + 1])) & low_mask;
    }
  }
  for (int i = 0; i < kLanes; ++i) values[i] = static_cast<int64_t>(high[i] << low_bits_ | low[i]);
}

void Permutation::apply(std::span<int64_t> positions) const {
  for (const int64_t position : positions) {
    if (static_cast<uint64_t>(position) >= size_) throw std::out_of_range("no such position");
  }
  if (size_ <= kTableSize) {
    for (int64_t& position : positions) position = table_[position];
    return;
  }
  size_t done = 0;
  for (; done + 4 <= positions.size(); done += 4) encipher<4>(&positions[done]);
  for (; done < positions.size(); ++done) encipher<1>(&positions[done]);
  // The network permutes a slightly larger range; following its cycle leads back into ours.
  for (int64_t& image : positions) {
    while (static_cast<uint64_t>(image) >= size_) encipher<1>(&image);
  }
}

}  // namespace feedline
