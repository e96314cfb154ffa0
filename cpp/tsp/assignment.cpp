#include <numeric>

#include "search.h"

namespace feedline::tsp {
namespace {

// The Hungarian method, with a price for each entrance. It gives one exit after the other its
// entrance, along the path of reassignments that costs least.
std::vector<double> entrance_prices(int cities, auto distance, Deadline& deadline) {
  std::vector<double> price(cities), reach(cities);
  std::vector<int> owner(cities, -1), before(cities), order(cities);
  for (int added = 0; added < cities && !deadline.passed(); ++added) {
    std::ranges::fill(reach, INFINITY), std::iota(order.begin(), order.end(), 0);
    // Dijkstra's method. The first entrances of `order` are settled, and `last` is the latest.
    int settled = 0, last = -1;
    for (int from = added; from >= 0; from = owner[last]) {
      const double start = last < 0 ? 0 : reach[last] - (distance(from, last) - price[last]);
      int nearest = settled;
      for (int i = settled; i < cities; ++i) {
        const int to = order[i];
        if (const double way = start + distance(from, to) - price[to]; way < reach[to])
          reach[to] = way, before[to] = last;
        const double least = reach[order[nearest]];
        if (reach[to] < least || (reach[to] == least && owner[to] < 0)) nearest = i;
      }
      std::swap(order[settled], order[nearest]);
      last = order[settled++];
    }
    for (const int to : std::span(order).first(settled)) price[to] += reach[to] - reach[last];
    for (; last >= 0; last = before[last])
      owner[last] = before[last] < 0 ? added : owner[before[last]];
  }
  return price;
}

}  // namespace

Assignment assign(const Distances& split, Deadline& deadline) {
  const int cities = split.cities() / 2;
  const auto distance = [&](int from, int to) {
    return from == to ? INFINITY : split(2 * from + 1, 2 * to);
  };
  const std::vector<double> prices = entrance_prices(cities, distance, deadline);
  Assignment found{{}, 0};
  double magnitude = 0;
  for (int city = 0; city < cities; ++city) {
    double least = INFINITY;
    for (int to = 0; to < cities; ++to) least = std::min(least, distance(city, to) - prices[to]);
    found.shares.insert(found.shares.end(), {prices[city], least});
    found.bound += prices[city] + least, magnitude += std::abs(prices[city]) + std::abs(least);
  }
  found.bound -= magnitude * cities * 0x1p-50;  // more than all rounding errors together
  return found;
}

}  // namespace feedline::tsp
