// How often each key occurs, in bounded memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "survey/keys.h"

namespace feedline {

inline constexpr size_t kMostExact = 100'000;

// Up to kMostExact distinct keys, the counts are exact. Whenever there are more, each entry is
// dropped with a chance of one half, and so is each later one: the counts are then those of a
// uniform sample (Gibbons and Matias, 1998), and HyperLogLog estimates the distinct keys.
class Tally {
 public:
  // Counts each key `times` times, and gives the places of those that the table did not have.
  std::vector<int64_t> add(std::span<const uint64_t> keys, int64_t times);

  // Marks those of the keys that the table has. Nothing may be added afterwards.
  void strike(std::span<const uint64_t> keys);

  // The count in the sample, or 0 for a key that is absent or struck.
  int64_t count(uint64_t key) const { return std::max<int64_t>(slots_[place_of(key)].count, 0); }

  int64_t gaps() const { return gaps_; }
  bool exact() const { return halvings_ == 0; }
  int64_t distinct() const;

 private:
  struct Slot {
    uint64_t key = kGap;  // in a free slot
    int64_t count = 0;
  };

  uint64_t count_at_home(std::span<const uint64_t> block, int64_t times);
  size_t home_of(uint64_t key) const { return key >> shift_; }
  size_t place_of(uint64_t key) const;
  bool put(uint64_t key, int64_t count);
  void rebuild(size_t slots);
  void halve();
  int64_t half_of(int64_t count);
  int64_t sampled(int64_t count);
  void sketch(uint64_t key);

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  int shift_ = 60, halvings_ = 0;
  size_t used_ = 0;
  int64_t gaps_ = 0;
  std::vector<uint8_t> registers_;
  Random random_{0};
};

}  // namespace feedline
