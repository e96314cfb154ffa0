#include "search.h"

namespace feedline::tsp {
namespace {

// The weight of the lightest tree on cities 1 and up plus the two lightest edges at city 0, with
// `penalty` added at both ends of each edge and taken off again. Minus infinity if time runs out.
double one_tree(const Distances& distance, std::span<const double> penalty, std::span<int> degree,
                Deadline& deadline) {
  struct Link {
    double weight;
    int city, to;
  };
  const int n = distance.cities();
  const auto weight = [&](int a, int b) { return distance(a, b) + penalty[a] + penalty[b]; };
  double sum = 0, magnitude = 0;
  const auto take = [&](Link link) {
    sum += link.weight, ++degree[link.city], ++degree[link.to];
    magnitude += std::abs(link.weight);
  };
  std::ranges::fill(degree, 0);
  std::vector<Link> waiting;
  for (int city = 1; city < n; ++city) waiting.push_back({weight(0, city), city, 0});
  std::ranges::partial_sort(waiting, waiting.begin() + 2, {}, &Link::weight);
  take(waiting[0]), take(waiting[1]);
  for (Link& link : waiting) link.weight = INFINITY;
  for (int last = waiting.back().city; waiting.pop_back(), !waiting.empty();) {
    if (waiting.size() % 64 == 0 && deadline.passed()) return -INFINITY;
    Link* lightest = waiting.data();
    for (Link& link : waiting) {
      if (const double found = weight(last, link.city); found < link.weight)
        link = {found, link.city, last};
      if (link.weight < lightest->weight) lightest = &link;
    }
    take(*lightest), last = lightest->city;
    *lightest = waiting.back();
  }
  for (const double value : penalty) sum -= 2 * value, magnitude += 4 * std::abs(value);
  return sum - magnitude * n * 0x1p-50;  // more than all rounding errors together
}

}  // namespace

double ascend(const Distances& distance, Tours& tours, Deadline& deadline) {
  const int n = distance.cities();
  std::vector<double> penalty(n), direction(n);
  std::vector<int> degree(n);
  double best = 0, pace = 1;
  for (int round = 0, stalled = 0; round < 2000 && pace > 1e-4; ++round) {
    const double bound = one_tree(distance, penalty, degree, deadline);
    stalled = bound > best ? 0 : stalled + 1;
    best = std::max(best, bound);
    if (best > cutoff_for(distance, tours.length()) || deadline.passed()) break;
    if (stalled == 10) pace *= 0.7, stalled = 0;
    double norm = 1;
    for (int city = 0; city < n; ++city) {
      direction[city] = 0.7 * (degree[city] - 2) + 0.3 * direction[city];
      norm += direction[city] * direction[city];
    }
    for (int city = 0; city < n; ++city)
      penalty[city] += pace * (tours.length() - best) / norm * direction[city];
    tours.kick(n / 8);
  }
  return best;
}

}  // namespace feedline::tsp
