// Many instances at once, as flat arrays with offsets that count cities. Tours count from 1.
#pragma once

#include <cstdint>

#include "solve.h"

namespace feedline::tsp {

struct Points {
  std::span<const double> xy;
  std::span<const int64_t> offsets;

  size_t rows() const { return offsets.empty() ? 0 : offsets.size() - 1; }
  std::span<const double> row(size_t i) const;  // throws unless it lies within `xy`
};

struct Solutions {
  std::vector<int64_t> tours;
  std::vector<double> lengths, lower_bounds;
  std::vector<uint8_t> proved;

  void add(const Solution& solution);
};

Solutions solve_all(Points points, Metric metric, double effort, double seconds_each,
                    Deadline& deadline);

// Each tour's length, or NaN where it does not name each of its row's cities once.
std::vector<double> measure(Points points, std::span<const int64_t> tours,
                            std::span<const int64_t> tour_offsets);

}  // namespace feedline::tsp
