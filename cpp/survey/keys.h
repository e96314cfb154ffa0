// Keys: 64 bits that stand for a value of any type. Equal values have equal keys.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>

#include "random.h"

namespace feedline {

// The key of NaN, NaT and empty text.
inline constexpr uint64_t kGap = 0;

// A bijection whose high bits are well spread. The least int64, which is NaT, gives kGap.
inline uint64_t key_of(int64_t number) { return (uint64_t(number) ^ 1ULL << 63) * kGoldenGamma; }

// 7.0 has the key of 7, since a later row may make reals of a column's whole numbers.
inline uint64_t key_of(double real) {
  // Gaps and fractions come at random, so masks choose, and not branches.
  const uint64_t bits = std::bit_cast<uint64_t>(real), fits = -uint64_t(std::abs(real) < 0x1p63);
  const int64_t number = int64_t(std::bit_cast<double>(bits & fits));
  const uint64_t whole = -uint64_t(double(number) == real);
  return ((key_of(number) & whole) | (mix(bits) & ~whole)) & -uint64_t(real == real);
}

inline uint64_t key_of(std::string_view text) {
  return text.empty() ? kGap : mix(std::hash<std::string_view>()(text));
}

// The keys of `numbers` [rows, fields] as [fields, rows]. Each is first converted to `Wide`.
template <class Wide, class Number>
void keys_by_field(std::span<const Number> numbers, size_t fields, std::span<uint64_t> keys) {
  constexpr size_t kTile = 64;  // so many rows stay in the cache while their fields take turns
  const size_t rows = numbers.size() / fields;
  for (size_t first = 0; first < rows; first += kTile)
    for (size_t field = 0; field < fields; ++field)
      for (size_t row = first; row < std::min(first + kTile, rows); ++row)
        keys[field * rows + row] = key_of(Wide(numbers[row * fields + field]));
}

inline void check_offsets(std::span<const int64_t> offsets, size_t entries) {
  if (offsets.empty() || offsets[0] < 0 || size_t(offsets.back()) > entries ||
      !std::ranges::is_sorted(offsets))
    throw std::invalid_argument("the offsets of a column lie outside its values");
}

// The key of a list, in which the order matters.
inline uint64_t key_of(std::span<const uint64_t> keys) {
  uint64_t joint = kGoldenGamma;
  for (const uint64_t key : keys) joint = mix(joint + key) + kGoldenGamma;
  return joint;
}

}  // namespace feedline
