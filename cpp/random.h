// Random numbers in integer arithmetic alone, so that a seed means the same on every machine.
// Saved loader states, splits and generated datasets depend on every bit: change nothing here.
#pragma once

#include <cstdint>

namespace feedline {

__extension__ typedef unsigned __int128 uint128;

inline constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

// SplitMix64's finaliser: a bijection in which each input bit reaches each output bit.
constexpr uint64_t mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// The key of stream `number` below `key`. Not symmetric: (0, 1) and (1, 0) differ.
constexpr uint64_t derive(uint64_t key, uint64_t number) {
  return mix(mix(key + kGoldenGamma) + kGoldenGamma * (number + 2));
}

// Maps 64 random bits to [0, bound), with a bias below bound / 2^64.
constexpr uint64_t scale_to(uint64_t bits, uint64_t bound) {
  return static_cast<uint64_t>((static_cast<uint128>(bits) * bound) >> 64);
}

class Random {
 public:
  explicit constexpr Random(uint64_t key) : state_(key) {}

  constexpr uint64_t bits() { return mix(state_ += kGoldenGamma); }
  constexpr uint64_t below(uint64_t bound) { return scale_to(bits(), bound); }
  constexpr double unit() { return static_cast<double>(bits() >> 11) * 0x1p-53; }  // in [0, 1)

 private:
  uint64_t state_;
};

}  // namespace feedline
