// Finds the n-th set bit of a mask in which set bits are common.
#pragma once

#include <cstdint>
#include <span>

namespace feedline {

constexpr int64_t kBitsPerMark = 64;

// Writes the place of every 64th set bit, starting with the first.
void mark_bits(std::span<const uint64_t> words, std::span<int64_t> marks);

// For each n of `positions`, the place of the n-th set bit, counted on from the nearest mark.
void select_marked(std::span<const uint64_t> words, std::span<const int64_t> marks,
                   std::span<const int64_t> positions, std::span<int64_t> places);

}  // namespace feedline
