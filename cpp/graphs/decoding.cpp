#include "graphs/decoding.h"

#include <array>
#include <numeric>
#include <tuple>
#include <utility>

#include "graphs/tree.h"

namespace feedline {
namespace {

// Paths that grow edge by edge. At first each city is one.
class Paths {
 public:
  explicit Paths(size_t cities) : links_(cities, {-1, -1}), far_end_(cities) {
    std::iota(far_end_.begin(), far_end_.end(), 0);
  }

  bool fits(int a, int b) const { return is_end(a) & is_end(b) & (far_end_[a] != b) & (a != b); }

  void link(int a, int b) {
    links_[a][links_[a][0] >= 0] = b, links_[b][links_[b][0] >= 0] = a;
    const int end_a = far_end_[a], end_b = far_end_[b];
    far_end_[end_a] = end_b, far_end_[end_b] = end_a;
  }

  // The tour of the instance whose `cities` start at number `first`. It counts them from 0.
  std::vector<int> strung_together(std::span<const City> cities, int first) const {
    std::vector<int> loose, tour;
    for (int city = first; city < first + std::ssize(cities); ++city)
      if (is_end(city)) loose.push_back(city);
    while (!loose.empty()) {
      const City from = cities[tour.empty() ? loose[0] - first : tour.back()];
      const int start = *std::ranges::min_element(
          loose, {}, [&](int end) { return square_between(from, cities[end - first]); });
      std::erase_if(loose, [&](int end) { return end == start || end == far_end_[start]; });
      for (int before = -1, city = start; city >= 0;) {
        tour.push_back(city - first);
        before = std::exchange(city, links_[city][links_[city][0] == before]);
      }
    }
    return tour;
  }

 private:
  bool is_end(int city) const { return links_[city][1] < 0; }

  std::vector<std::array<int, 2>> links_;
  std::vector<int> far_end_;
};

// An edge with its score. The best comes first, and of two equal ones the earlier.
struct Scored {
  double score;
  size_t edge;

  bool operator<(const Scored& other) const {
    return (score > other.score) | ((score == other.score) & (edge < other.edge));
  }
};

// An edge that about `count` others beat, to judge by a sample. Past the last, one that all beat.
Scored near_rank(std::span<const Scored> edges, size_t count) {
  if (count >= edges.size()) return {-INFINITY, SIZE_MAX};
  std::vector<Scored> sample(std::min<size_t>(edges.size(), 255));
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = edges[i * edges.size() / sample.size()];
  const auto chosen = sample.begin() + count * sample.size() / edges.size();
  std::nth_element(sample.begin(), chosen, sample.end());
  return *chosen;
}

// Moves the edges that are `wanted` to the front, and gives them. No branch depends on the data.
std::span<Scored> to_front(std::span<Scored> edges, auto wanted) {
  size_t found = 0;
  for (Scored& one : edges) {
    const bool keep = wanted(one);
    std::swap(edges[found], one), found += keep;
  }
  return edges.first(found);
}

// Sorts only the best edges at a time, since few of the others fit after those.
Paths greedy_paths(size_t cities, std::span<const int64_t> from, std::span<const int64_t> to,
                   std::span<const double> scores) {
  std::vector<Scored> all(scores.size());
  for (size_t edge = 0; edge < scores.size(); ++edge) all[edge] = {scores[edge], edge};
  Paths paths(cities);
  const auto fits = [&](Scored one) { return paths.fits(from[one.edge], to[one.edge]); };
  std::span<Scored> waiting = all;
  for (size_t count = 2 * cities; !waiting.empty(); count = 1 + waiting.size() / 4) {
    const Scored last = near_rank(waiting, count);
    const auto best = to_front(waiting, [&](Scored one) { return !(last < one); });
    std::sort(best.begin(), best.end());
    for (const Scored one : best)
      if (fits(one)) paths.link(from[one.edge], to[one.edge]);
    waiting = to_front(waiting.subspan(best.size()), fits);
  }
  return paths;
}

// Finds the cities around one. It remembers each city's last answer, which mostly holds the next.
class Surroundings {
 public:
  explicit Surroundings(std::span<const City> cities)
      : cities_(cities), tree_(cities), known_(cities.size()), room_(cities.size()) {}

  // Each city whose distance has a square below `limit`, and maybe more. Lasts until the next call.
  std::span<const uint32_t> of(int city, double limit) {
    Known& known = known_[city];
    if (limit <= known.limit) return std::span(known.cities).first(known.count);
    const auto found = tree_.within(cities_[city], limit, room_);
    if (found.size() <= known.cities.size())
      known.limit = limit, known.count = found.size(), std::ranges::copy(found, &known.cities[0]);
    return found;
  }

 private:
  struct Known {
    double limit = 0;
    size_t count = 0;
    std::array<uint32_t, 28> cities;
  };

  std::span<const City> cities_;
  Tree tree_;
  std::vector<Known> known_;
  std::vector<uint32_t> room_;
};

// A move replaces the edges a-b and c-d by a-c and b-d. If it shortens the tour, then for one of
// its four cities as `a` the new edge is shorter than the old one, so only near cities are tried.
class TwoOpt {
 public:
  TwoOpt(std::span<const City> cities, std::vector<int>& tour)
      : cities_(cities), around_(cities), n_(tour.size()), order_(tour), place_(n_) {
    for (int i = 0; i < n_; ++i) place_[order_[i]] = i;
  }

  // Goes round the cities by their numbers until none has a move.
  void run() {
    for (int city = 0, idle = 0; idle < n_; city = city + 1 < n_ ? city + 1 : 0) {
      for (++idle; improve(city);) idle = 1;
    }
  }

 private:
  // Makes the best move of city `a`, if it has one.
  bool improve(int a) {
    const std::array beside{neighbour(a, false), neighbour(a, true)};
    const std::array squares{square(a, beside[0]), square(a, beside[1])};
    std::tuple<double, int, int> best{0, 0, 0};  // the change of length, c and b
    for (const int c : around_.of(a, std::max(squares[0], squares[1]))) {
      if ((c == a) | (c == beside[0]) | (c == beside[1])) continue;
      for (const bool forward : {false, true}) {
        if (square(a, c) >= squares[forward]) continue;
        const int b = beside[forward], d = neighbour(c, forward);
        const double removed = std::sqrt(squares[forward]) + std::sqrt(square(c, d));
        const double change = std::sqrt(square(a, c)) + std::sqrt(square(b, d)) - removed;
        if (change < -1e-14 * removed) best = std::min(best, {change, c, b});  // not by rounding
      }
    }
    const auto [change, c, b] = best;
    if (change < 0) b == beside[1] ? reverse(b, c) : reverse(c, b);
    return change < 0;
  }

  // Turns the stretch from `first` to `last` around, or else the rest if that is shorter.
  void reverse(int first, int last) {
    int left = place_[first], count = (place_[last] - left + n_) % n_ + 1;
    if (2 * count > n_) left = (place_[last] + 1) % n_, count = n_ - count;
    for (int right = (int64_t{left} + count + n_ - 1) % n_; count > 1; count -= 2) {
      std::swap(order_[left], order_[right]);
      place_[order_[left]] = left, place_[order_[right]] = right;
      left = left + 1 == n_ ? 0 : left + 1, right = (right ? right : n_) - 1;
    }
  }

  int neighbour(int city, bool forward) const {
    const int place = place_[city];
    return order_[forward ? (place + 1 == n_ ? 0 : place + 1) : (place ? place : n_) - 1];
  }
  double square(int a, int b) const { return square_between(cities_[a], cities_[b]); }

  std::span<const City> cities_;
  Surroundings around_;
  int n_;
  std::vector<int>& order_;
  std::vector<int> place_;
};

}  // namespace

std::vector<int64_t> decode(std::span<const City> cities, std::span<const int64_t> offsets,
                            std::span<const int64_t> from, std::span<const int64_t> to,
                            std::span<const double> scores, bool two_opt) {
  check_cities(cities, offsets);
  require(from.size() == scores.size() && to.size() == scores.size(), "the arrays differ in size");
  std::vector<size_t> row_of(cities.size());
  for (size_t row = 0; row + 1 < offsets.size(); ++row)
    std::fill(row_of.begin() + offsets[row], row_of.begin() + offsets[row + 1], row);
  for (size_t edge = 0; edge < scores.size(); ++edge) {
    const uint64_t a = from[edge], b = to[edge];
    require(a < cities.size() && b < cities.size() && row_of[a] == row_of[b],
            "each edge must join two cities of one instance");
    require(!std::isnan(scores[edge]), "a score is NaN");
  }
  const Paths paths = greedy_paths(cities.size(), from, to, scores);
  std::vector<int64_t> tours;
  tours.reserve(cities.size());
  std::vector<City> scaled;
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    rescale(cities.subspan(offsets[row], offsets[row + 1] - offsets[row]), scaled);
    std::vector<int> tour = paths.strung_together(scaled, offsets[row]);
    if (two_opt) TwoOpt(scaled, tour).run();
    std::ranges::rotate(tour, std::ranges::find(tour, 0));
    if (tour.size() > 2 && tour[1] > tour.back()) std::reverse(tour.begin() + 1, tour.end());
    for (const int city : tour) tours.push_back(city + 1);
  }
  return tours;
}

}  // namespace feedline
