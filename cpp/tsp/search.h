// Three searches, by size. The larger two give a lower bound, and improve `tours` as they go.
#pragma once

#include "tours.h"

namespace feedline::tsp {

// A bound above this proves a tour of `length`: exactly for whole distances, else within 5e-10.
double cutoff_for(const Distances& distance, double length);

// The shortest tour of at least three cities, by dynamic programming.
inline constexpr int kMostForSubsets = 10;
std::vector<int> by_subsets(const Distances& distance);

// Branch and cut. The result is above the cutoff unless time ran out.
double branch_and_cut(const Distances& distance, Tours& tours, Deadline& deadline);

// Held and Karp's ascent on 1-trees, in memory that is linear in the cities. It rarely proves.
double ascend(const Distances& distance, Tours& tours, Deadline& deadline);

}  // namespace feedline::tsp
