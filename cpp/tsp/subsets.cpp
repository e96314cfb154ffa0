#include <array>
#include <bit>
#include <cstring>

#include "search.h"

namespace feedline::tsp {
namespace {

using Pair = double __attribute__((vector_size(16)));  // SSE2 or NEON, which every CPU has
using Row = std::array<double, kMostForSubsets>;

// Visits each set of `size` of the first `cities`.
void each_set(int cities, int size, auto visit) {
  for (unsigned set = (1u << size) - 1; set < 1u << cities;) {
    visit(set);
    const unsigned carried = set + (set & -set);
    set = carried | (set ^ carried) >> (2 + std::countr_zero(set));
  }
}

// The shortest paths from the last city, which is home, through up to half of the others.
class Paths {
 public:
  void find(int home, auto distance) {
    d_ = {};
    for (int a = 0; a <= home; ++a)
      for (int b = 0; b <= home; ++b) d_[a][b] = a == b ? 0 : distance(a, b);
    lengths_[0] = d_[home];
    for (int size = 1; size <= home / 2; ++size)
      each_set(home, size, [&](unsigned set) { extend(set); });
  }

  // Of the way through all of `set`, and on to `end`.
  double length(unsigned set, int end) const { return lengths_[set][end]; }

  // Appends the cities of `set`, going back along the way that ends at the last city of `tour`.
  void trace(unsigned set, std::vector<int>& tour) const {
    while (set) {
      const int end = tour.back();
      int last = 0;
      while (!(set >> last & 1) ||
             length(set ^ 1u << last, last) + d_[last][end] != length(set, end))
        ++last;
      tour.push_back(last), set ^= 1u << last;
    }
  }

 private:
  void extend(unsigned set) {
    Pair best[kMostForSubsets / 2];
    for (Pair& pair : best) pair = Pair{INFINITY, INFINITY};
    for (unsigned left = set; left; left &= left - 1) {
      const int last = std::countr_zero(left);
      const double before = length(set ^ 1u << last, last);
      for (int i = 0; i < kMostForSubsets / 2; ++i) {
        const Pair found = Pair{d_[last][2 * i], d_[last][2 * i + 1]} + before;
        best[i] = best[i] < found ? best[i] : found;
      }
    }
    std::memcpy(lengths_[set].data(), best, sizeof best);
  }

  std::array<Row, kMostForSubsets> d_;
  std::array<Row, 1 << (kMostForSubsets - 1)> lengths_;
};

}  // namespace

// A tour is a path from home and one back that meet halfway, so only the smaller subsets are
// needed.
std::vector<int> by_subsets(const Distances& distance, bool symmetric) {
  const int home = distance.cities() - 1;
  const unsigned all = (1u << home) - 1;
  Paths out, reversed;
  out.find(home, [&](int a, int b) { return distance(a, b); });
  if (!symmetric) reversed.find(home, [&](int a, int b) { return distance(b, a); });
  const Paths& back = symmetric ? out : reversed;

  double shortest = INFINITY;
  unsigned half = 0;
  int middle = 0;
  each_set(home, home / 2, [&](unsigned set) {
    for (unsigned left = all ^ set; left; left &= left - 1) {
      const int end = std::countr_zero(left);
      const double length = out.length(set, end) + back.length(all ^ set ^ 1u << end, end);
      if (length < shortest) shortest = length, half = set, middle = end;
    }
  });

  std::vector<int> tour{middle};
  tour.reserve(home + 1);
  out.trace(half, tour);
  std::ranges::reverse(tour);
  back.trace(all ^ half ^ 1u << middle, tour);
  tour.push_back(home);
  return tour;
}

}  // namespace feedline::tsp
