// From positions in a view to rows of the data below it, without an index of the rows.
// Selections work in place, and throw std::out_of_range for a position outside the view.
#pragma once

#include <cstdint>
#include <span>

namespace feedline {

inline constexpr uint64_t kRunRows = 4096;
inline constexpr size_t kWordsPerCount = 8;

// `counts[i]` becomes the number of bits set before word i * kWordsPerCount, with the total last.
void count_bits(std::span<const uint64_t> words, std::span<int64_t> counts);

// Position p becomes the place of the p-th set bit. `counts` are those of count_bits.
void select_bits(std::span<const uint64_t> words, std::span<const int64_t> counts,
                 std::span<int64_t> positions);

// Positions in `part` of a seeded split into parts of `sizes` rows. Each run of kRunRows rows is
// shuffled by itself and dealt out, so that each part has had its share after every run.
void select_share(std::span<const int64_t> sizes, size_t part, uint64_t key,
                  std::span<int64_t> positions);

}  // namespace feedline
