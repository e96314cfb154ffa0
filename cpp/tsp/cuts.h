// Inequalities that every tour meets and a fractional solution does not.
#pragma once

#include <bit>

#include "instance.h"
#include "random.h"

namespace feedline::tsp {

// Up to 64 sets of cities. A tour has at most `limit` edges within them, counted once a set.
struct Cut {
  std::vector<uint64_t> sets;  // for each city, a bit for each set that holds it
  int limit;

  int coefficient(Edge edge) const {
    const uint64_t both = sets[edge.a] & sets[edge.b];
    return both & (both - 1) ? std::popcount(both) : both != 0;
  }
  bool operator==(const Cut&) const = default;
};

// An edge and how much of it a solution uses. Each city's add up to 2.
struct Flow {
  int a, b;
  double amount;
};

// Sets that are entered and left less than once. Finds one whenever there is one.
std::vector<Cut> violated_subtours(int cities, std::span<const Flow> flows);

// Combs, by a heuristic, for a solution without such sets.
std::vector<Cut> violated_combs(int cities, std::span<const Flow> flows, Random& random);

}  // namespace feedline::tsp
