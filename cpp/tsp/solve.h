// The shortest tour of one instance.
#pragma once

#include "instance.h"

namespace feedline::tsp {

struct Solution {
  std::vector<int> tour;  // from city 0, and if symmetric towards its smaller neighbour
  double length, lower_bound;
  bool proved;
};

inline constexpr int kMostCities = 20'000;

// With an `effort` above 0 these only search for a short tour, and with 0 they try to prove one.
Solution solve_points(std::span<const double> xy, Metric metric, double effort, Deadline& deadline);
// A row of `matrix` holds the distances from one city. The diagonal is ignored.
Solution solve_matrix(std::span<const double> matrix, int cities, double effort,
                      Deadline& deadline);

}  // namespace feedline::tsp
