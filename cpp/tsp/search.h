// The searches, by size. Those that take `tours` improve them as they go, and give a lower bound.
#pragma once

#include "tours.h"

namespace feedline::tsp {

// A bound above this proves a tour of `length`: exactly for whole distances, else within 5e-10.
double cutoff_for(const Distances& distance, double length);

// The shortest tour of at least three cities, by dynamic programming.
inline constexpr int kMostForSubsets = 10;
std::vector<int> by_subsets(const Distances& distance, bool symmetric);

// Branch and cut. The result is above the cutoff unless time, `most_nodes` or `most_work` ran out.
// Work is counted in entries of the linear program, so it ends alike on every machine.
double branch_and_cut(const Distances& distance, Tours& tours, Deadline& deadline,
                      int64_t most_nodes = INT64_MAX, double most_work = INFINITY);

// Held and Karp's ascent on 1-trees, in memory that is linear in the cities. It rarely proves.
double ascend(const Distances& distance, Tours& tours, Deadline& deadline);

// The cheapest way to give each exit of split cities an entrance, which may be in several rounds.
struct Assignment {
  std::vector<double> shares;  // of the bound. No edge is shorter than those of its two ends
  double bound;
};
Assignment assign(const Distances& split, Deadline& deadline);

}  // namespace feedline::tsp
