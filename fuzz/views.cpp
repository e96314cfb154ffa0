// The kernels of views give what brute force gives.
#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "check.h"
#include "views/events.h"
#include "views/k_core.h"
#include "views/keys.h"
#include "views/marks.h"
#include "views/ranges.h"

using namespace feedline;

namespace {

constexpr size_t kMostRows = 200;
constexpr uint32_t kGroups = 21;
using Flags = std::array<bool, kMostRows>;

template <class T>
std::vector<T> draw(FuzzedDataProvider& input, size_t count, T least, T most) {
  std::vector<T> values(count);
  for (T& value : values) value = input.ConsumeIntegralInRange(least, most);
  return values;
}

void check_keys(FuzzedDataProvider& input, size_t rows) {
  WholeKeys table(input.ConsumeIntegral<uint8_t>());
  const auto keys = draw<int64_t>(input, rows, -100, 155);
  const auto sought = draw<int64_t>(input, rows, -100, 155);
  std::vector<uint32_t> numbers(rows);
  std::vector<int64_t> found(rows), distinct;
  table.add(keys, numbers);
  table.find(sought, found);
  const auto number_of = [&](int64_t key) {
    const auto at = std::find(distinct.begin(), distinct.end(), key);
    return at == distinct.end() ? -1 : at - distinct.begin();
  };
  for (size_t row = 0; row < rows; ++row) {
    if (number_of(keys[row]) < 0) distinct.push_back(keys[row]);
    CHECK(numbers[row] == number_of(keys[row]));
  }
  for (size_t row = 0; row < rows; ++row) CHECK(found[row] == number_of(sought[row]));
}

void check_marks(FuzzedDataProvider& input, size_t rows) {
  const auto words = draw<uint64_t>(input, rows / 4, 0, UINT64_MAX);
  std::vector<int64_t> wanted, positions;
  for (size_t bit = 0; bit < 64 * words.size(); ++bit) {
    if (!(words[bit / 64] >> bit % 64 & 1)) continue;
    positions.push_back(wanted.size());
    wanted.push_back(bit);
  }
  std::vector<int64_t> marks((wanted.size() + kBitsPerMark - 1) / kBitsPerMark);
  std::vector<int64_t> places(wanted.size());
  mark_bits(words, marks);
  select_marked(words, marks, positions, places);
  CHECK(places == wanted);
}

struct Index {
  std::vector<int64_t> starts, ticks;
  std::vector<uint32_t> rows;
};

Index index_of(std::span<const uint32_t> groups, std::span<const int64_t> times,
               std::span<const bool> enters) {
  Index index{std::vector<int64_t>(kGroups + 1), {}, {}};
  count_groups(groups, enters, std::span(index.starts).subspan(1));
  std::partial_sum(index.starts.begin(), index.starts.end(), index.starts.begin());
  index.ticks.resize(index.starts.back());
  index.rows.resize(index.starts.back());
  auto next = index.starts;
  place_events<uint32_t>(groups, enters, times, 0, next, index.rows, index.ticks);
  sort_events<uint32_t>(index.starts, index.rows, index.ticks);
  return index;
}

void check_k_core(FuzzedDataProvider& input, size_t rows) {
  const auto least = draw<int64_t>(input, 2, 0, 4);
  const std::array sides = {draw<uint32_t>(input, rows, 0, kGroups - 1),
                            draw<uint32_t>(input, rows, 0, kGroups - 1)};
  Flags kept{};
  std::fill_n(kept.begin(), rows, true);
  Flags wanted = kept;
  const auto marks = std::span(kept).first(rows);
  std::array<std::array<int64_t, kGroups>, 2> left{};
  for (size_t side = 0; side < 2; ++side) count_groups(sides[side], {}, left[side]);
  Peeling peeling({{sides[0], left[0], least[0]}, {sides[1], left[1], least[1]}}, marks);
  for (int sweeps = input.ConsumeIntegralInRange(0, 2); sweeps > 0; --sweeps) peeling.sweep();
  const Index first = index_of(sides[0], {}, marks), second = index_of(sides[1], {}, marks);
  peeling.finish<uint32_t>({first.starts, second.starts}, {first.rows, second.rows});

  for (Flags before{}; std::exchange(before, wanted) != wanted;) {
    for (size_t side = 0; side < 2; ++side) {
      std::array<int64_t, kGroups> sizes{};
      for (size_t row = 0; row < rows; ++row) sizes[sides[side][row]] += wanted[row];
      for (size_t row = 0; row < rows; ++row) wanted[row] &= sizes[sides[side][row]] >= least[side];
    }
  }
  CHECK(kept == wanted);
}

void check_events(FuzzedDataProvider& input, size_t rows) {
  const auto groups = draw<uint32_t>(input, rows, 0, 5);
  const auto times = draw<int64_t>(input, rows, -3, 60);
  const auto asked = draw<int64_t>(input, rows, -4, 61);
  Flags enters{};
  for (size_t row = 0; row < rows; ++row) enters[row] = !input.ConsumeBool();
  const Index index = index_of(groups, times, std::span(enters).first(rows));
  std::vector<int64_t> places(rows), hints;
  if (input.ConsumeBool()) hints = index.starts;
  find_events(index.starts, index.ticks, groups, asked, hints, places);

  for (size_t row = 0; row < rows; ++row) {
    int64_t before_row = 0, before_asked = 0;
    for (size_t other = 0; other < rows; ++other) {
      if (!enters[other]) continue;
      const auto event = std::pair(groups[other], times[other]);
      before_row += std::pair(event, other) < std::pair(std::pair(groups[row], times[row]), row);
      before_asked += event < std::pair(groups[row], asked[row]);
    }
    CHECK(!enters[row] || index.rows[before_row] == row);
    CHECK(places[row] == before_asked);
  }
}

void check_histories(FuzzedDataProvider& input, size_t rows) {
  const int64_t length = input.ConsumeIntegralInRange(1, 5);
  const auto groups = draw<uint32_t>(input, rows, 0, 5);
  auto times = draw<int64_t>(input, rows, -3, 60);
  std::ranges::sort(times);
  Flags flags{};
  const auto enters = std::span(flags).first(rows);
  for (bool& flag : enters) flag = !input.ConsumeBool();
  const Index index = index_of(groups, times, enters);
  std::vector<int64_t> ends(rows), spans(2 * rows), counters;
  for (const int64_t start : index.starts) counters.insert(counters.end(), 4, start);
  count_histories<int64_t>(groups, enters, times, length, counters, spans);
  find_events(index.starts, index.ticks, groups, times, {}, ends);
  for (size_t row = 0; row < rows; ++row) {
    CHECK(spans[2 * row] == std::max(index.starts[groups[row]], ends[row] - length));
    CHECK(spans[2 * row + 1] == ends[row]);
  }
}

void check_ranges(FuzzedDataProvider& input, size_t rows) {
  constexpr size_t kRanges = 20;
  auto firsts = draw<int64_t>(input, kRanges, 0, rows), ends = firsts;
  for (int64_t& end : ends) end = input.ConsumeIntegralInRange<int64_t>(end, rows);
  std::vector<double> values(rows), running(rows), table(range_table_size(rows));
  for (double& value : values) value = input.PickValueInArray({0.1, -2.0, 7.5, 1e9, -1e30, 1e30});
  std::vector<double> sums(kRanges), differences(kRanges), minima(kRanges, INFINITY);
  fill_range_table(Reduction::kSum, values, table);
  reduce_ranges(Reduction::kSum, values, table, firsts, ends, sums);
  fill_range_table(Reduction::kMinimum, values, table);
  reduce_ranges(Reduction::kMinimum, values, table, firsts, ends, minima);
  running_sums(std::vector<int64_t>{0, std::ssize(values)}, values, running);
  const std::vector<int64_t> group_starts(kRanges);
  for (const int64_t i : add_differences(running, group_starts, firsts, ends, differences)) {
    differences[i] = sums[i];
  }

  for (size_t i = 0; i < kRanges; ++i) {
    double sum = 0, magnitude = 0, least = INFINITY;
    for (int64_t at = firsts[i]; at < ends[i]; ++at) {
      sum += values[at];
      magnitude += std::abs(values[at]);
      least = std::min(least, values[at]);
    }
    CHECK(minima[i] == least);
    CHECK(std::abs(sums[i] - sum) <= 1e-6 * magnitude);
    CHECK(std::abs(differences[i] - sum) <= 1e-6 * magnitude);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const auto check = input.PickValueInArray(
      {check_keys, check_marks, check_k_core, check_events, check_histories, check_ranges});
  check(input, input.ConsumeIntegralInRange<size_t>(0, kMostRows));
  return 0;
}
