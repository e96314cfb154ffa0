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

// The first row whose time is below that of the row before it in its group, or -1.
int64_t first_fall(std::span<const uint32_t> groups, std::span<const int64_t> times);

// The two below write over their input, since the pages of a fresh array cost as much as the work.

// Replaces each row's group by how many of that group come after it, with ties in the data's order.
// In a group of at most `held_out` rows, each gets `held_out`. Without `times`, all are ties.
void count_later(std::span<uint32_t> groups, std::span<const int64_t> times, uint32_t held_out);

// Lines up the rows that may enter a history (all, if `enters` is empty) by group and time, and
// returns how many they are. Replaces each row's group by its place in that line, or by that count
// if it has none. Replaces its time by two uint32, the start and the end of its history there: the
// last `length` of its group that are strictly earlier. Unless `timed`, the times are not read, and
// rows happen in the data's order.
uint32_t find_histories(std::span<uint32_t> groups, std::span<int64_t> times, bool timed,
                        std::span<const bool> enters, uint32_t length);

}  // namespace feedline
