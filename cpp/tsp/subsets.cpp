#include <array>
#include <bit>
#include <cstring>

#include "search.h"

namespace feedline::tsp {

// A tour is two paths from the last city that meet halfway, so only the smaller subsets are needed.
std::vector<int> by_subsets(const Distances& distance) {
  using Pair = double __attribute__((vector_size(16)));  // SSE2 or NEON, which every CPU has
  using Row = std::array<double, kMostForSubsets>;
  const int home = distance.cities() - 1, most = home / 2;
  const unsigned all = (1u << home) - 1;
  std::array<Row, kMostForSubsets> d{};
  for (int a = 0; a <= home; ++a)
    for (int b = 0; b < a; ++b) d[a][b] = d[b][a] = distance(a, b);

  // paths[set][end]: the shortest way from home through all of `set`, and on to `end`.
  std::array<Row, 1 << (kMostForSubsets - 1)> paths;
  const auto each_set = [&](int size, auto visit) {
    for (unsigned set = (1u << size) - 1; set <= all;) {
      visit(set);
      const unsigned carried = set + (set & -set);
      set = carried | (set ^ carried) >> (2 + std::countr_zero(set));
    }
  };
  paths[0] = d[home];
  for (int size = 1; size <= most; ++size)
    each_set(size, [&](unsigned set) {
      Pair best[kMostForSubsets / 2];
      for (Pair& pair : best) pair = Pair{INFINITY, INFINITY};
      for (unsigned left = set; left; left &= left - 1) {
        const int last = std::countr_zero(left);
        const double before = paths[set ^ 1u << last][last];
        for (int i = 0; i < kMostForSubsets / 2; ++i) {
          const Pair found = Pair{d[last][2 * i], d[last][2 * i + 1]} + before;
          best[i] = best[i] < found ? best[i] : found;
        }
      }
      std::memcpy(paths[set].data(), best, sizeof best);
    });

  double shortest = INFINITY;
  unsigned half = 0;
  int middle = 0;
  each_set(most, [&](unsigned set) {
    for (unsigned left = all ^ set; left; left &= left - 1) {
      const int end = std::countr_zero(left);
      const double length = paths[set][end] + paths[all ^ set ^ 1u << end][end];
      if (length < shortest) shortest = length, half = set, middle = end;
    }
  });

  std::vector<int> tour{middle};
  tour.reserve(home + 1);
  for (unsigned set : {half, all ^ half ^ 1u << middle}) {
    std::ranges::reverse(tour);
    while (set) {
      const int end = tour.back();
      int last = 0;
      while (!(set >> last & 1) || paths[set ^ 1u << last][last] + d[last][end] != paths[set][end])
        ++last;
      tour.push_back(last), set ^= 1u << last;
    }
  }
  tour.push_back(home);
  return tour;
}

}  // namespace feedline::tsp
