#include "solve.h"

#include <numeric>
#include <stdexcept>
#include <tuple>

#include "population.h"
#include "search.h"

namespace feedline::tsp {
namespace {

// Branch and cut needs memory for the square of the cities.
constexpr int kMostForCuts = 1000;
// Up to here, a better first tour would take longer to find than it saves.
constexpr int kMostForQuickProofs = 300;
constexpr int kFewBranches = 30;
constexpr double kCloseEnough = 1.005;
// Tens of seconds at most, for each effort of 1. Without a limit, large clusters take minutes.
constexpr double kRootWork = 5e9;

// Each city has two edges, which are no shorter than those to its two nearest.
double neighbour_bound(const Distances& distance, const Tours& tours) {
  double sum = 0;
  for (int city = 0; city < distance.cities(); ++city)
    for (const int other : tours.nearest(city).first(2)) sum += distance(city, other) / 2;
  return sum * (1 - 1e-11);
}

void check_size(int64_t cities) {
  if (cities < 1 || cities > kMostCities) throw std::invalid_argument("too few or too many cities");
}

// Unless distinct points all lie on one line, their shortest tour is a simple polygon, so none of
// its edges passes through a city. Making such edges long decides rows and grids far sooner.
// Only level and upright ones are tried, as for them the test is exact.
void discourage_skipping(std::span<const double> xy, std::span<double> table) {
  const int n = xy.size() / 2;
  std::vector<int> order(n);
  for (const int axis : {0, 1}) {
    std::iota(order.begin(), order.end(), 0);
    const auto line = [&](int city) { return xy[2 * city + axis]; };
    std::ranges::sort(order, {},
                      [&](int city) { return std::pair(line(city), xy[2 * city + 1 - axis]); });
    if (line(order.front()) == line(order.back())) return;
    for (int i = 0; i < n; ++i)
      for (int j = i + 2; j < n && line(order[i]) == line(order[j]); ++j)
        table[order[i] * n + order[j]] = table[order[j] * n + order[i]] +=
            16;  // the extent is below 4
  }
}

// Improves `tours`, and gives a lower bound.
double try_to_prove(const Distances& distance, Tours& tours, Deadline& deadline) {
  const int n = distance.cities();
  if (n > 200) tours.kick(n);  // a fair tour soon, should time be short
  if (n <= kMostForCuts) {
    if (n > kMostForQuickProofs) evolve(distance, tours, deadline, 1);
    return branch_and_cut(distance, tours, deadline);
  }
  const double bound = ascend(distance, tours, deadline);
  if (bound <= cutoff_for(distance, tours.length())) evolve(distance, tours, deadline, 1);
  return bound;
}

// The best of `tours`, with the bound that a search found.
Solution conclude(const Distances& distance, const Tours& tours, double bound) {
  const double cutoff = cutoff_for(distance, tours.length());
  const bool proved = bound > cutoff || tours.length() == 0;
  if (distance.whole())
    return {tours.best(), 0, proved ? tours.length() : std::ceil(bound), proved};
  // Edges and branches were dropped at the cutoff, and distances are rounded themselves.
  return {tours.best(), 0, std::min(bound, cutoff) * (1 - 1e-15), proved};
}

Solution solve_small(const Distances& distance, bool symmetric) {
  const int n = distance.cities();
  auto tour = n > 2 ? by_subsets(distance, symmetric) : n == 2 ? std::vector{0, 1} : std::vector{0};
  const double bound = distance.length(tour) * (distance.whole() ? 1 : 1 - 1e-14);
  return {std::move(tour), 0, bound, true};
}

// A tour in any rotation, and its bound in the units of `distance`, which is symmetric.
Solution search(Distances distance, double effort, Deadline& deadline,
                std::span<const double> distinct = {}) {
  const int n = distance.cities();
  if (n <= kMostForSubsets) return solve_small(distance, true);
  std::vector<double> table;
  if (!effort && n <= kMostForCuts) distance.tabulate(table);
  if (!table.empty() && !distinct.empty()) discourage_skipping(distinct, table);
  Tours tours(distance, deadline);
  if (effort) evolve(distance, tours, deadline, effort);
  const double found = effort ? 0 : try_to_prove(distance, tours, deadline);
  return conclude(distance, tours, std::max(found, neighbour_bound(distance, tours)));
}

// Likewise for asymmetric distances. Their bounds are mostly so close that a few branches settle
// them sooner than a population would, so those are tried first, even with an `effort`.
Solution search_directed(const Distances& directed, double effort, Deadline& deadline) {
  const int n = directed.cities();
  if (n <= kMostForSubsets) return solve_small(directed, false);
  Distances distance = directed.split();
  std::vector<double> table;
  if (n <= kMostForQuickProofs) distance.tabulate(table);
  const Assignment assignment = assign(distance, deadline);
  Tours tours(distance, deadline, assignment.shares);
  double bound = std::max(assignment.bound, 0.0);
  const auto open = [&] { return !conclude(distance, tours, bound).proved; };
  if (n <= kMostForQuickProofs)
    bound = std::max(bound, branch_and_cut(distance, tours, deadline, kFewBranches));
  else
    tours.kick(n);  // a fair tour soon, should time be short
  if (open()) evolve(distance, tours, deadline, effort ? effort : 1);
  // Members lack the edges between clusters that the root's linear program finds, so a full effort
  // solves that too, unless the tour is known to be close.
  const bool doubtful = effort >= 1 && tours.length() > kCloseEnough * bound;
  if (open() && n <= kMostForCuts && !effort)
    bound = std::max(bound, branch_and_cut(distance, tours, deadline));
  else if (open() && n <= kMostForCuts && doubtful)
    bound = std::max(bound, branch_and_cut(distance, tours, deadline, 0, effort * kRootWork));

  Solution found = conclude(distance, tours, bound);
  auto& tour = found.tour;
  std::ranges::rotate(tour, std::ranges::find(tour, 0));
  if (tour[1] != 1) std::ranges::reverse(tour);  // so that it enters each city before it leaves
  std::erase_if(tour, [](int end) { return end % 2; });
  for (int& end : tour) end /= 2;
  return found;
}

Solution finish(Solution found, const Distances& distance, double unit, bool symmetric = true) {
  auto& tour = found.tour;
  std::rotate(tour.begin(), std::ranges::find(tour, 0), tour.end());
  if (symmetric && tour.size() > 2 && tour[1] > tour.back())
    std::reverse(tour.begin() + 1, tour.end());
  found.length = distance.length(tour) * distance.unit();
  found.lower_bound = std::min(found.lower_bound * unit, found.length);
  return found;
}

}  // namespace

Solution solve_points(std::span<const double> xy, Metric metric, double effort,
                      Deadline& deadline) {
  check_size(xy.size() / 2);
  const double largest = metric == Metric::kExact ? 1e300 : 1e11;
  if (!std::ranges::all_of(xy, [&](double value) { return std::abs(value) <= largest; }))
    throw std::invalid_argument("a coordinate is too large, or no number");
  const Distances distance = Distances::of_points(xy, metric);
  if (distance.whole() || distance.cities() <= kMostForSubsets)
    return finish(search(distance, effort, deadline), distance, distance.unit());

  // Some shortest tour visits equal points in a row, so the search sees each place once.
  std::vector<std::tuple<double, double, int>> sorted(distance.cities());
  for (int city = 0; city < distance.cities(); ++city)
    sorted[city] = {xy[2 * city], xy[2 * city + 1], city};
  std::ranges::sort(sorted);
  std::vector<double> places;
  std::vector<int> starts;
  places.reserve(xy.size()), starts.reserve(sorted.size() + 1);
  for (int i = 0; i < distance.cities(); ++i) {
    const auto [x, y, city] = sorted[i];
    if (i && x == places.end()[-2] && y == places.back()) continue;
    places.push_back(x), places.push_back(y), starts.push_back(i);
  }
  starts.push_back(distance.cities());

  const Distances distinct = Distances::of_points(places);
  Solution found = search(distinct, effort, deadline, places);
  std::vector<int> tour;
  tour.reserve(sorted.size());
  for (const int place : found.tour)
    for (int i = starts[place]; i < starts[place + 1]; ++i) tour.push_back(std::get<2>(sorted[i]));
  found.tour = std::move(tour);
  return finish(std::move(found), distance, distinct.unit());
}

Solution solve_matrix(std::span<const double> matrix, int cities, double effort,
                      Deadline& deadline) {
  check_size(cities);
  if (matrix.size() != size_t(cities) * cities) throw std::invalid_argument("not a square");
  double longest = 0;
  bool whole = true, symmetric = true;
  for (int a = 0; a < cities; ++a)
    for (int b = 0; b < cities; ++b) {
      if (a == b) continue;
      const double value = matrix[size_t(a) * cities + b];
      if (!(value >= 0 && value <= 1e300))
        throw std::invalid_argument("distances must be finite and at least 0");
      longest = std::max(longest, value), whole = whole && value == std::floor(value);
      symmetric = symmetric && (b < a || value == matrix[size_t(b) * cities + a]);
    }
  std::vector<double> enlarged;  // so that tolerances do not vanish
  const double unit = !whole && longest < 1e-100 ? 0x1p-700 : 1;
  if (unit != 1) {
    for (const double value : matrix) enlarged.push_back(value / unit);
    matrix = enlarged;
  }
  const Distances distance =
      Distances::of_matrix(matrix, cities, whole && longest * cities < 0x1p53, unit);
  Solution found =
      symmetric ? search(distance, effort, deadline) : search_directed(distance, effort, deadline);
  return finish(std::move(found), distance, unit, symmetric);
}

}  // namespace feedline::tsp
