// The shortest tour of one instance.
#pragma once

#include "instance.h"

namespace feedline::tsp {

struct Solution {
  std::vector<int> tour;  // from city 0, towards the smaller of its neighbours
  double length, lower_bound;
  bool proved;
};

inline constexpr int kMostCities = 20'000;

Solution solve_points(std::span<const double> xy, Metric metric, Deadline& deadline);
// The caller has checked that `matrix` is symmetric.
Solution solve_matrix(std::span<const double> matrix, int cities, Deadline& deadline);

}  // namespace feedline::tsp
