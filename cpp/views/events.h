// The index of a log's events: its rows lined up by group, and within each group by time.
// Group g has the places from `starts[g]` up to `starts[g + 1]`. `Row` is uint32_t or int64_t.
#pragma once

#include <cstdint>
#include <span>

namespace feedline {

// Adds to `counts` the rows of each group that enter the index: all, if `enters` is empty.
void count_groups(std::span<const uint32_t> groups, std::span<const bool> enters,
                  std::span<int64_t> counts);

// Puts the rows from `first_row` on at the `next` place of their groups, and their `times`, if
// there are any, at the same place of `ticks`.
template <class Row>
void place_events(std::span<const uint32_t> groups, std::span<const bool> enters,
                  std::span<const int64_t> times, int64_t first_row, std::span<int64_t> next,
                  std::span<Row> rows, std::span<int64_t> ticks);

// Sorts each group between `starts` by its ticks. Ties keep their order.
template <class Row>
void sort_events(std::span<const int64_t> starts, std::span<Row> rows, std::span<int64_t> ticks);

// For each of `groups`, the place of its first event at or after the tick `wanted`, or its end.
// `hints` is empty, or has each group's last answer: where times rise, the next one is close by.
void find_events(std::span<const int64_t> starts, std::span<const int64_t> ticks,
                 std::span<const uint32_t> groups, std::span<const int64_t> wanted,
                 std::span<int64_t> hints, std::span<int64_t> places);

// Where the rows are the events, and in order of time, counting finds their histories. For each
// row, `spans` gets the two places between which its last `length` earlier events lie. `counters`
// has four numbers a group, which start as its first place and are kept for the next rows.
template <class Row>
void count_histories(std::span<const uint32_t> groups, std::span<const bool> enters,
                     std::span<const int64_t> times, int64_t length, std::span<int64_t> counters,
                     std::span<Row> spans);

// Unmarks in `kept` the rows whose value, a number below `distinct`, an earlier event of their
// group has too; if `adjacent`, the event just before.
template <class Row>
void drop_repeats(std::span<const int64_t> starts, std::span<const Row> rows,
                  std::span<const uint32_t> values, size_t distinct, bool adjacent,
                  std::span<bool> kept);

// The first row whose time is below that of the row before it in its group, or -1.
int64_t first_fall(std::span<const uint32_t> groups, std::span<const int64_t> times);

}  // namespace feedline
