// The k-core of an interaction log, which has fewer than 2^32 rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace feedline {

// Marks the largest set of rows in which each group of `columns[c]` has `least[c]` rows or none.
void k_core(const std::vector<std::span<const uint32_t>>& columns,
            const std::vector<uint32_t>& least, std::span<bool> kept);

}  // namespace feedline
