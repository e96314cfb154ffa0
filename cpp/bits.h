// Counting the set bits of a word. Plain x86-64 has no instruction for it.
#pragma once

#include <cstdint>

namespace feedline {

constexpr uint64_t kEachByte = 0x0101010101010101;

// Byte i counts the bits set in bytes 0 to i.
inline uint64_t running_counts(uint64_t word) {
  word -= (word >> 1) & (0x55 * kEachByte);
  word = (word & (0x33 * kEachByte)) + ((word >> 2) & (0x33 * kEachByte));
  return ((word + (word >> 4)) & (0x0f * kEachByte)) * kEachByte;
}

// How many of eight running counts are at most `rank`.
inline int counts_within(uint64_t counts, uint64_t rank) {
  return ((((rank + 0x80) * kEachByte - counts) >> 7 & kEachByte) * kEachByte) >> 56;
}

}  // namespace feedline
