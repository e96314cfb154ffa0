#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

#include "layouts/layouts.h"

namespace feedline {
namespace {

size_t checked_rows(Ints offsets, size_t entries) {
  longest_row(offsets, entries);
  return offsets.size() - 1;
}

struct Run {
  int64_t first, length, field, place;

  bool holds(int64_t id) const { return uint64_t(id) - uint64_t(first) < uint64_t(length); }
};

// The last run that starts at or before `id`, or the first run. It has no branch to mispredict.
const Run* search(std::span<const Run> runs, int64_t id) {
  const Run* run = runs.data();
  for (size_t count = runs.size(); count > 1; count -= count / 2)
    run += run[count / 2].first <= id ? count / 2 : 0;
  return run;
}

}  // namespace

bool ids_rise(Ints ids, Ints offsets) {
  const size_t rows = checked_rows(offsets, ids.size());
  bool falls = false;
  for (size_t row = 0; row < rows && !falls; ++row)
    for (int64_t i = offsets[row] + 1; i < offsets[row + 1]; ++i) falls |= ids[i] <= ids[i - 1];
  return !falls;
}

std::optional<size_t> first_outside(Ints ids, int64_t largest) {
  uint64_t signs = 0;
  for (const uint64_t id : ids) signs |= id | (uint64_t(largest) - id);
  if (signs >> 63 == 0) return {};
  return std::ranges::find_if(ids, [=](int64_t id) { return id < 0 || id > largest; }) -
         ids.begin();
}

void coordinates(Ints ids, Ints offsets, std::span<int64_t> out) {
  const size_t rows = checked_rows(offsets, ids.size());
  require(out.size() == 2 * ids.size());
  for (size_t row = 0; row < rows; ++row) {
    for (int64_t i = offsets[row], end = offsets[row + 1]; i < end; ++i) {
      out[2 * i] = row;
      out[2 * i + 1] = ids[i];
    }
  }
}

template <class Real>
void Sparse<Real>::sum_repeats(std::span<int64_t> out_ids, std::span<Real> out_values,
                               std::span<int64_t> out_offsets) const {
  const size_t rows = checked_rows(offsets, ids.size());
  require(values.size() == ids.size() && out_ids.size() == ids.size() &&
          out_values.size() == ids.size() && out_offsets.size() == offsets.size());
  std::vector<std::pair<int64_t, int64_t>> sorted;
  int64_t count = out_offsets[0] = 0;
  for (size_t row = 0; row < rows; ++row) {
    sorted.clear();
    for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) sorted.emplace_back(ids[i], i);
    std::ranges::sort(sorted);
    for (const auto& [id, entry] : sorted) {
      if (count > out_offsets[row] && out_ids[count - 1] == id) {
        out_values[count - 1] += values[entry];
      } else {
        out_ids[count] = id;
        out_values[count++] = values[entry];
      }
    }
    out_offsets[row + 1] = count;
  }
}

template <class Real>
void Sparse<Real>::scatter(std::span<Real> out, bool add) const {
  const size_t rows = checked_rows(offsets, ids.size());
  const size_t width = rows ? out.size() / rows : 0;
  require(values.size() == ids.size());
  for (size_t row = 0; row < rows; ++row) {
    for (int64_t i = offsets[row]; i < offsets[row + 1]; ++i) {
      require(uint64_t(ids[i]) < width);
      Real& cell = out[row * width + ids[i]];
      cell = add ? cell + values[i] : values[i];
    }
  }
}

template <class Real>
std::optional<size_t> Sparse<Real>::split(Ints run_numbers, std::span<int64_t> starts,
                                          std::span<int64_t> places, std::span<Real> out_values,
                                          std::span<int64_t> out_offsets) const {
  const std::span runs(reinterpret_cast<const Run*>(run_numbers.data()), run_numbers.size() / 4);
  const size_t rows = checked_rows(offsets, ids.size()), fields = starts.size() - 1;
  const bool pairs = out_offsets.empty();
  require(!runs.empty() && starts.size() > 1 && values.size() == ids.size() &&
          out_values.size() == ids.size() + fields * kFieldGap &&
          places.size() == out_values.size() * (pairs ? 2 : 1) &&
          (pairs || out_offsets.size() == fields * (rows + 1)));

  const auto run_of = std::make_unique_for_overwrite<const Run*[]>(ids.size());
  std::ranges::fill(starts, kFieldGap);
  starts[0] = 0;
  for (size_t row = 0; row < rows; ++row) {
    // Most files have the same field at the same position of each row.
    const int64_t back = row ? offsets[row] - offsets[row - 1] : 0;
    for (int64_t i = offsets[row], end = offsets[row + 1]; i < end; ++i) {
      const Run* run = back ? run_of[i - back] : runs.data();
      if (!run->holds(ids[i]) && !(run = search(runs, ids[i]))->holds(ids[i])) return i;
      require(uint64_t(run->field) < fields);
      run_of[i] = run;
      ++starts[run->field + 1];
    }
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  std::vector<int64_t> next(starts.begin(), starts.end());
  for (size_t row = 0;; ++row) {
    for (size_t field = 0; field < fields && !pairs; ++field)
      out_offsets[field * (rows + 1) + row] = next[field] - starts[field];
    if (row == rows) return {};
    for (int64_t i = offsets[row], end = offsets[row + 1]; i < end; ++i) {
      const Run& run = *run_of[i];
      const int64_t to = next[run.field]++;
      if (pairs) places[2 * to] = row;
      places[pairs ? 2 * to + 1 : to] = run.place + (ids[i] - run.first);
      out_values[to] = values[i];
    }
  }
}

template struct Sparse<float>;
template struct Sparse<double>;

}  // namespace feedline
