// Sums and minima of ranges of an array, at a cost that does not grow with the range.
// Range i reaches from `firsts[i]` up to `ends[i]`. No value is NaN.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace feedline {

// Writes the running sums of `values`, which start again with each group between `starts`.
void running_sums(std::span<const int64_t> starts, std::span<const double> values,
                  std::span<double> sums);

// Adds each range's sum to `totals`, as a difference of the running `sums` of its group, which
// begins at `group_starts[i]`. Where rounding could spoil that difference, as after a huge value,
// it adds nothing and returns the range's number.
std::vector<int64_t> add_differences(std::span<const double> sums,
                                     std::span<const int64_t> group_starts,
                                     std::span<const int64_t> firsts, std::span<const int64_t> ends,
                                     std::span<double> totals);

// A disjoint sparse table over blocks of the values. It answers from a range's own values alone.
enum class Reduction { kSum, kMinimum };

size_t range_table_size(size_t values);
void fill_range_table(Reduction reduction, std::span<const double> values, std::span<double> table);

// Reduces each range into its entry of `results`, which takes part too.
void reduce_ranges(Reduction reduction, std::span<const double> values,
                   std::span<const double> table, std::span<const int64_t> firsts,
                   std::span<const int64_t> ends, std::span<double> results);

}  // namespace feedline
