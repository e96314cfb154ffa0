#include <queue>

#include "search.h"

namespace feedline::tsp {
namespace {

// The edges that a 1-tree is likely to use, as each city's neighbours.
class Graph {
 public:
  explicit Graph(int cities) : neighbours_(cities) {}

  void add(int a, int b) {
    if (std::ranges::count(neighbours_[a], b)) return;
    neighbours_[a].push_back(b), neighbours_[b].push_back(a);
  }
  std::span<const int> operator[](int city) const { return neighbours_[city]; }

 private:
  std::vector<std::vector<int>> neighbours_;
};

// The weight of the lightest tree on cities 1 and up plus the two lightest edges at city 0, with
// `penalty` added at both ends of each edge and taken off again. Minus infinity if time runs out.
// Its edges join `graph`.
double one_tree(const Distances& distance, std::span<const double> penalty, Graph& graph,
                Deadline& deadline) {
  struct Link {
    double weight;
    int city, to;
  };
  const int n = distance.cities();
  const auto weight = [&](int a, int b) { return distance(a, b) + penalty[a] + penalty[b]; };
  double sum = 0, magnitude = 0;
  const auto take = [&](Link link) {
    sum += link.weight, graph.add(link.city, link.to);
    magnitude += std::abs(link.weight);
  };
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

// Likewise within `graph`, which is far quicker, but gives no bound.
double sparse_one_tree(const Distances& distance, std::span<const double> penalty,
                       const Graph& graph, std::span<int> degree) {
  using Link = std::pair<double, int>;
  const int n = distance.cities();
  const auto weight = [&](int a, int b) { return distance(a, b) + penalty[a] + penalty[b]; };
  double sum = 0;
  std::ranges::fill(degree, 0);
  std::vector<Link> lightest;  // of the links from each city to the tree, and where it leads
  for (const int city : graph[0]) lightest.emplace_back(weight(0, city), city);
  std::ranges::sort(lightest);
  for (const auto& [heft, city] : std::span(lightest).first(2))
    sum += heft, ++degree[0], ++degree[city];
  lightest.assign(n, {INFINITY, 0});
  std::priority_queue<Link, std::vector<Link>, std::greater<>> waiting;
  const auto reach = [&](int city) {
    lightest[city].first = -INFINITY;
    for (const int other : graph[city]) {
      if (other == 0 || lightest[other].first == -INFINITY) continue;
      if (const double heft = weight(city, other); heft < lightest[other].first)
        lightest[other] = {heft, city}, waiting.emplace(heft, other);
    }
  };
  for (reach(1); !waiting.empty();) {
    const auto [heft, city] = waiting.top();
    waiting.pop();
    if (heft != lightest[city].first) continue;
    sum += heft, ++degree[city], ++degree[lightest[city].second];
    reach(city);
  }
  for (const double value : penalty) sum -= 2 * value;
  return sum;
}

}  // namespace

// Climbs on a sparse graph. Now and then all edges are tried, for a true bound and to mend the
// graph.
double ascend(const Distances& distance, Tours& tours, Deadline& deadline) {
  const int n = distance.cities();
  Graph graph(n);
  for (int city = 0; city < n; ++city) {
    graph.add(tours.best()[city], tours.best()[(city + 1) % n]);
    for (const int other : tours.nearest(city).first(5)) graph.add(city, other);
  }
  std::vector<double> penalty(n), direction(n);
  std::vector<int> degree(n);
  double best = 0, pace = 1;
  for (int round = 0, stalled = 0;; ++round) {
    double peak = one_tree(distance, penalty, graph, deadline);
    best = std::max(best, peak);
    if (best > cutoff_for(distance, tours.length()) || round == 30 || pace < 1e-4) return best;
    for (int step = 0; step < std::min(10 << std::min(round, 4), 100); ++step) {
      if (deadline.passed()) return best;
      const double height = sparse_one_tree(distance, penalty, graph, degree);
      stalled = height > peak ? 0 : stalled + 1;
      peak = std::max(peak, height);
      if (stalled == 10) pace *= 0.7, stalled = 0;
      double norm = 1;
      for (int city = 0; city < n; ++city) {
        direction[city] = 0.7 * (degree[city] - 2) + 0.3 * direction[city];
        norm += direction[city] * direction[city];
      }
      for (int city = 0; city < n; ++city)
        penalty[city] += pace * (tours.length() - peak) / norm * direction[city];
    }
    tours.kick(n / 4);
  }
}

}  // namespace feedline::tsp
