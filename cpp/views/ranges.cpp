#include "views/ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "prefetch.h"

namespace feedline {
namespace {

constexpr size_t kBlock = 32;
constexpr size_t kRowsAhead = 64;
// Each addition may be off by 2^-53 of the running sum. A difference may be off by 2^-24 of itself.
constexpr double kErrorOfStep = 0x1p-29;

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

struct Sum {
  static constexpr double kNeutral = 0;
  static double of(double a, double b) { return a + b; }
};

struct Minimum {
  static constexpr double kNeutral = std::numeric_limits<double>::infinity();
  static double of(double a, double b) { return b < a ? b : a; }
};

template <class Op>
double scan(const double* first, const double* end) {
  double lanes[] = {Op::kNeutral, Op::kNeutral, Op::kNeutral, Op::kNeutral};
  for (; end - first >= 4; first += 4) {
    for (int i = 0; i < 4; ++i) lanes[i] = Op::of(lanes[i], first[i]);
  }
  for (; first < end; ++first) lanes[0] = Op::of(lanes[0], *first);
  return Op::of(Op::of(lanes[0], lanes[1]), Op::of(lanes[2], lanes[3]));
}

// Level 0 has each block's result. Level k + 1 cuts the blocks into runs of 2^k, and has for each
// block the result from there to the border with the run that its own is paired with.
template <class Op>
void fill(std::span<const double> values, std::span<double> table) {
  const size_t blocks = values.size() / kBlock;
  for (size_t b = 0; b < blocks; ++b) {
    table[b] = scan<Op>(&values[b * kBlock], &values[b * kBlock] + kBlock);
  }
  for (size_t run = 1, at = blocks; at < table.size(); run *= 2, at += blocks) {
    for (size_t border = run; border < blocks; border += 2 * run) {
      double left = Op::kNeutral, right = Op::kNeutral;
      for (size_t b = border; b-- > border - run;) table[at + b] = left = Op::of(left, table[b]);
      for (size_t b = border; b < std::min(border + run, blocks); ++b) {
        table[at + b] = right = Op::of(right, table[b]);
      }
    }
  }
}

template <class Op>
void reduce(std::span<const double> values, std::span<const double> table,
            std::span<const int64_t> firsts, std::span<const int64_t> ends,
            std::span<double> results) {
  const double* const data = values.data();
  const size_t blocks = values.size() / kBlock;
  for (size_t i = 0; i < firsts.size(); ++i) {
    if (i + kRowsAhead < firsts.size()) {
      prefetch(values, firsts[i + kRowsAhead]);
      prefetch(values, ends[i + kRowsAhead]);
    }
    const size_t first = firsts[i], end = ends[i];
    require(first <= end && end <= values.size(), "a range lies outside the values");
    if (end - first < 3 * kBlock) {
      results[i] = Op::of(results[i], scan<Op>(data + first, data + end));
      continue;
    }
    const size_t left = (first + kBlock - 1) / kBlock, right = end / kBlock - 1;
    const double* level = &table[std::bit_width(left ^ right) * blocks];
    const double edges = Op::of(scan<Op>(data + first, data + left * kBlock),
                                scan<Op>(data + (right + 1) * kBlock, data + end));
    results[i] = Op::of(results[i], Op::of(edges, Op::of(level[left], level[right])));
  }
}

}  // namespace

void running_sums(std::span<const int64_t> starts, std::span<const double> values,
                  std::span<double> sums) {
  require(values.size() == sums.size(), "one sum a value is needed");
  for (size_t group = 0; group + 1 < starts.size(); ++group) {
    const size_t first = starts[group], end = starts[group + 1];
    require(first <= end && end <= values.size(), "a group lies outside the values");
    double sum = 0;
    for (size_t at = first; at < end; ++at) sums[at] = sum += values[at];
  }
}

std::vector<int64_t> add_differences(std::span<const double> sums,
                                     std::span<const int64_t> group_starts,
                                     std::span<const int64_t> firsts, std::span<const int64_t> ends,
                                     std::span<double> totals) {
  const size_t count = totals.size();
  require(group_starts.size() == count && firsts.size() == count && ends.size() == count,
          "one range a total is needed");
  std::vector<int64_t> in_doubt;
  for (size_t i = 0; i < count && !sums.empty(); ++i) {
    if (i + kRowsAhead < count) {
      prefetch(sums, firsts[i + kRowsAhead] - 1);
      prefetch(sums, ends[i + kRowsAhead] - 1);
    }
    const size_t first = firsts[i], end = ends[i];
    require(first <= end && end <= sums.size(), "a range lies outside the values");
    // Masks in place of branches, since empty ranges come at random.
    const auto sum_before = [&](size_t place) {
      const uint64_t counts = (firsts[i] < ends[i]) & (std::cmp_greater(place, group_starts[i]));
      return std::bit_cast<double>(std::bit_cast<uint64_t>(sums[place - (place > 0)]) & -counts);
    };
    const double before = sum_before(first), difference = sum_before(end) - before;
    const double error = kErrorOfStep * static_cast<double>(ends[i] - firsts[i]) * std::abs(before);
    if ((error <= std::abs(difference)) & std::isfinite(difference)) [[likely]] {
      totals[i] += difference;
    } else {
      in_doubt.push_back(i);
    }
  }
  return in_doubt;
}

size_t range_table_size(size_t values) {
  const size_t blocks = values / kBlock;
  return blocks * (std::bit_width(blocks) + 1);
}

void fill_range_table(Reduction reduction, std::span<const double> values,
                      std::span<double> table) {
  require(table.size() == range_table_size(values.size()), "the table has another size");
  (reduction == Reduction::kSum ? fill<Sum> : fill<Minimum>)(values, table);
}

void reduce_ranges(Reduction reduction, std::span<const double> values,
                   std::span<const double> table, std::span<const int64_t> firsts,
                   std::span<const int64_t> ends, std::span<double> results) {
  require(table.size() == range_table_size(values.size()), "the table has another size");
  require(firsts.size() == results.size() && ends.size() == results.size(),
          "one range a result is needed");
  (reduction == Reduction::kSum ? reduce<Sum> : reduce<Minimum>)(values, table, firsts, ends,
                                                                 results);
}

}  // namespace feedline
