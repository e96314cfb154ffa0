// Inequalities that every tour meets and a fractional solution does not.
#pragma once

#include <bit>

#include "instance.h"
#include "random.h"

namespace feedline::tsp {

// An edge and how much of it a solution uses. Each city's add up to 2.
struct Flow {
  int a, b;
  double amount;
};

// Half a sum of facts about tours, rounded down: each city of a handle has two edges, and each of
// up to 63 sets has fewer edges within it than cities. That is valid for any handle and sets.
struct Cut {
  std::vector<uint64_t> member;  // for each city: bit 0 for the handle, and a bit for each set
  int limit;

  explicit Cut(std::vector<uint64_t> member);
  // "A tour enters these cities at least once." Its slack counts the further times.
  static Cut subtour(int cities, auto inside) {
    std::vector<uint64_t> member(cities);
    int size = 0;
    for (int city = 0; city < cities; ++city) size += member[city] = inside(city);
    const uint64_t smaller = 2 * size + int(member[0]) <= cities;
    for (uint64_t& bits : member) bits = bits == smaller ? 0b110 : 0;  // the same set twice
    return Cut(std::move(member));
  }

  // How many of the facts hold the edge between two members.
  static int count(uint64_t a, uint64_t b) {
    int facts = (a & 1) + (b & 1);
    for (uint64_t both = (a & b) >> 1; both; both &= both - 1) ++facts;
    return facts;
  }
  int coefficient(Edge edge) const { return count(member[edge.a], member[edge.b]) / 2; }
  double excess(std::span<const Flow> flows) const {
    double sum = -limit;
    for (const auto [a, b, amount] : flows) sum += amount * coefficient({a, b});
    return sum;
  }
  bool operator==(const Cut&) const = default;
};

// Sets of cities, each a stretch of `cities`.
struct Sets {
  struct Set {
    int start, size;
  };
  std::vector<int> cities;
  std::vector<Set> sets;
};

// Sets that are entered less than once: at least one whenever there is one. If there is none,
// `tight` gets some that are entered hardly more.
std::vector<Cut> violated_subtours(int cities, std::span<const Flow> flows, Sets& tight);

// Blossoms, combs and their kin, by a heuristic that builds on the `tight` sets.
std::vector<Cut> violated_halves(int cities, std::span<const Flow> flows, const Sets& tight,
                                 Random& random);

}  // namespace feedline::tsp
