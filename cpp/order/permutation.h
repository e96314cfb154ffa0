// A keyed permutation of [0, size) that is evaluated one position at a time, in constant memory.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace feedline {

class Permutation {
 public:
  Permutation(uint64_t size, uint64_t key);

  // Replaces each position by its image. Throws std::out_of_range for one outside [0, size).
  void apply(std::span<int64_t> positions) const;

 private:
  // Up to this size a Feistel network is measurably biased, so a table is shuffled outright.
  static constexpr uint64_t kTableSize = 256;
  static constexpr int kMostRounds = 12;

  template <int kLanes>
  void encipher(int64_t* values) const;

  uint64_t size_;
  // A position is split into `low_bits_` bits and a high part below `high_count_`.
  int low_bits_ = 0;
  uint64_t high_count_ = 0;
  int rounds_ = 0;
  std::array<uint64_t, kMostRounds> keys_;
  std::array<uint8_t, kTableSize> table_;
};

}  // namespace feedline
