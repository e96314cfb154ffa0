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

// With an `effort` above 0 these only search for a short tour, and with 0 they try to prove one.
Solution solve_points(std::span<const double> xy, Metric metric, double effort, Deadline& deadline);
// The caller has checked that `matrix` is symmetric.
Solution solve_matrix(std::span<const double> matrix, int cities, double effort,
                      Deadline& deadline);

}  // namespace feedline::tsp
