// Loops over the rows of an interaction log. There are fewer than 2^32 rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace feedline {

// The rows of each group, in the data's order.
struct GroupMembers {
  std::vector<uint32_t> starts;
  std::vector<uint32_t> rows;
};

// Each row's group, as a number from 0, and each group's size.
struct RowGroups {
  explicit RowGroups(std::span<const uint32_t> of_row);
  GroupMembers members() const;

  std::span<const uint32_t> of_row;
  std::vector<uint32_t> sizes;
};

// Marks the largest set of rows in which each group of `columns[c]` has `least[c]` rows or none.
void k_core(const std::vector<std::span<const uint32_t>>& columns,
            const std::vector<uint32_t>& least, std::span<bool> kept);

// Below, `times` may be empty: then rows happen in the data's order.

// For each row, how many of its group come after it, with ties in the data's order. In a group of
// at most `held_out` rows, each gets `held_out`.
void count_later(std::span<const uint32_t> groups, std::span<const int64_t> times,
                 uint32_t held_out, std::span<uint32_t> later);

// Fills `index` with the rows that may enter a history (all, if `enters` is empty), by group and
// time. Row r's history is index[spans[2r]] up to index[spans[2r + 1]]: the last `length` of its
// group that are strictly earlier.
void find_histories(std::span<const uint32_t> groups, std::span<const int64_t> times,
                    std::span<const bool> enters, uint32_t length, std::span<uint32_t> index,
                    std::span<uint32_t> spans);

}  // namespace feedline
