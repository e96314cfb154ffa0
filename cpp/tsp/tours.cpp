#include "tours.h"

#include <array>
#include <numeric>
#include <tuple>
#include <utility>

namespace feedline::tsp {

constexpr int kNeighbours = 8, kKept = 5, kDeepest = 12;
constexpr int kDeepestWhenFresh = 2;  // deeper moves cost more than they save a population

Tours::Tours(const Distances& distance, Deadline& deadline, std::span<const double> shares)
    : distance_(distance),
      deadline_(deadline),
      n_(distance.cities()),
      width_(std::min(kNeighbours, n_ - 1)),
      nearest_(n_ * width_),
      place_(n_),
      is_awake_(n_) {
  std::vector<std::tuple<double, int, int>> close;
  close.reserve(n_ * width_);
  for (int a = 0; a < n_; ++a) {
    if (a % 64 == 63) deadline.passed();  // no tour exists yet, so only an interrupt ends this
    std::array<double, kNeighbours> away;
    int* list = &nearest_[a * width_];
    int found = 0;
    for (int step = 1; step < n_; ++step) {
      const int b = a + step - (a + step < n_ ? 0 : n_);
      if (!distance.optional(a, b)) continue;
      const double d = distance(a, b) - (shares.empty() ? 0 : shares[a] + shares[b]);
      if (found == width_ && d >= away[found - 1]) continue;
      int i = found < width_ ? found++ : found - 1;
      for (; i > 0 && away[i - 1] > d; --i) away[i] = away[i - 1], list[i] = list[i - 1];
      away[i] = d, list[i] = b;
    }
    for (int i = 0; i < std::min(width_, n_ < 30 ? 2 : 5); ++i)
      close.emplace_back(away[i], a, list[i]);
  }
  std::ranges::sort(close);
  std::vector<Edge> edges;
  edges.reserve(close.size());
  for (const auto& [d, a, b] : close) edges.push_back({a, b});
  start_from(join(edges));
  offer(order_);
}

// Paths from the edges that fit, strung together by always going on to the nearest loose end.
std::vector<int> Tours::join(std::span<const Edge> edges) const {
  std::vector<std::array<int, 2>> links(n_, {-1, -1});
  std::vector<int> far_end(n_), loose, tour;
  std::iota(far_end.begin(), far_end.end(), 0);
  const auto link = [&](int a, int b) {
    if (links[a][1] >= 0 || links[b][1] >= 0 || far_end[a] == b) return;
    links[a][links[a][0] >= 0] = b;
    links[b][links[b][0] >= 0] = a;
    const int end_a = far_end[a], end_b = far_end[b];
    far_end[end_a] = end_b, far_end[end_b] = end_a;
  };
  for (int city = 0; city < n_ && distance_.is_split(); city += 2) link(city, city + 1);
  for (const auto [a, b] : edges) link(a, b);
  loose.reserve(n_), tour.reserve(n_);
  for (int city = 0; city < n_; ++city)
    if (links[city][1] < 0) loose.push_back(city);
  while (!loose.empty()) {
    const int from = tour.empty() ? loose[0] : tour.back();
    const int start = std::ranges::min(loose, {}, [&](int end) { return distance_(from, end); });
    std::erase_if(loose, [&](int end) { return end == start || end == far_end[start]; });
    for (int before = -1, city = start; city >= 0;) {
      tour.push_back(city);
      before = std::exchange(city, links[city][links[city][0] == before]);
    }
  }
  return tour;
}

void Tours::start_from(std::span<const int> tour) {
  reversals_.clear();
  order_.assign(tour.begin(), tour.end());
  for (int i = 0; i < n_; ++i) place_[order_[i]] = i;
}

void Tours::offer(std::span<const int> tour) {
  const double length = distance_.length(tour);
  if (length < length_) length_ = length, best_.assign(tour.begin(), tour.end());
}

const std::vector<int>& Tours::fresh(Random& random) {
  std::vector<int> cities(n_);
  for (int i = 0; i < n_; ++i) cities[i] = i, std::swap(cities[i], cities[random.below(i + 1)]);
  std::vector<Edge> edges;
  edges.reserve(n_ * width_);
  for (const int city : cities) edges.push_back({city, nearest(city)[random.below(3)]});
  for (int rank = 0; rank < width_; ++rank)
    for (const int city : cities) edges.push_back({city, nearest(city)[rank]});
  start_from(join(edges));
  for (const int city : cities) wake(city);
  descend(kDeepestWhenFresh);
  offer(order_);
  return order_;
}

// The nearest cities all lie in one cluster or row, so the last places go to edges between those.
void Tours::befriend(int city, int other) {
  const std::span list(&nearest_[city * width_], width_);
  if (std::ranges::count(list, other) || distance_.tied(city, other)) return;
  list[kKept + random_.below(kNeighbours - kKept)] = other;
  std::ranges::sort(list.subspan(kKept), {},
                    [&](int b) { return std::pair(distance_(city, b), b); });
}

void Tours::try_edges(std::span<const Edge> edges) {
  for (const auto [a, b] : edges) befriend(a, b), befriend(b, a);
  start_from(join(edges));
  // Only around edges that were not asked for is there much to gain.
  std::vector<char> asked(n_);
  for (const auto [a, b] : edges)
    if (next(a) == b || next(b) == a) ++asked[a], ++asked[b];
  for (int city = 0; city < n_; ++city)
    if (asked[city] < 2) wake(city);
  descend(kDeepest);
  offer(order_);
}

// Swaps two short neighbouring stretches, descends, and goes back if the tour is then longer.
void Tours::kick(int times) {
  start_from(best_);
  if (std::exchange(polished_, length_) != length_) {
    for (int city = 0; city < n_; ++city) wake(city);
    descend(kDeepest);
  }

  for (int i = 0; i < times && !deadline_.passed(); ++i) {
    reversals_.clear();
    const auto at = [&](int place) { return order_[place % n_]; };
    const int stride = distance_.is_split() ? 2 : 1;  // so that no tie is cut
    const int longest = std::min(i % 2 ? 200 : 30, (n_ / stride - 2) / 2);
    int start = random_.below(n_);
    start += distance_.tied(at(start), at(start + 1));
    const int middle = start + stride * (1 + random_.below(longest));
    const int end = middle + stride * (1 + random_.below(longest));
    const int a = at(start), b = at(start + 1), c = at(middle), d = at(middle + 1);
    const int e = at(end), f = at(end + 1);
    const double added = distance_(a, d) + distance_(e, b) + distance_(c, f);
    const double removed = distance_(a, b) + distance_(c, d) + distance_(e, f);
    swap_stretches(a, b, c, d, e);
    for (const int city : {a, b, c, d, e, f}) wake(city);
    if (descend(kDeepest) + removed < added) undo_to(0);
  }
  offer(order_);
  polished_ = length_;
}

void Tours::wake(int city) {
  if (!std::exchange(is_awake_[city], 1)) awake_.push_back(city);
}

// Improves around the cities that are awake until none is. Gives the gain.
double Tours::descend(int deepest) {
  deepest_ = deepest;
  double total = 0;
  // Beside huge distances, rounding can fake gains without end.
  for (int step = 1; !awake_.empty() && step < 100 * n_; ++step) {
    if (step % 256 == 0 && deadline_.passed()) break;
    const int city = awake_.back();
    awake_.pop_back();
    is_awake_[city] = 0;
    for (const int last : {next(city), previous(city)}) {
      if (distance_.tied(city, last)) continue;
      const double gain = distance_.is_split()
                              ? extend_directed(city, last, distance_(city, last), 0)
                              : extend(city, last, distance_(city, last), 0);
      if (gain == 0) continue;
      total += gain;
      wake(city);
      break;
    }
  }
  return total;
}

// One step of a chain of 2-opt moves, each of which removes the edge from `first` to `last`.
// Leaves the tour shorter by the result, or as it was.
double Tours::extend(int first, int last, double gain, int depth) {
  struct Step {
    int to, cut;
    double gain;
  };
  std::array<Step, kNeighbours> steps;
  int count = 0;
  const bool forward = next(first) == last;
  for (const int to : nearest(last)) {
    const double left = gain - distance_(last, to);
    if (left <= 0) break;
    const int cut = forward ? previous(to) : next(to);
    const auto same = [&](Edge e) {
      return (e.a == to && e.b == cut) || (e.a == cut && e.b == to);
    };
    if (to == first || cut == last || std::ranges::any_of(added_, same)) continue;
    const Step step{to, cut, left + distance_(to, cut)};
    int i = count++;
    for (; i > 0 && steps[i - 1].gain < step.gain; --i) steps[i] = steps[i - 1];
    steps[i] = step;
  }
  for (int i = 0; i < std::min(count, depth < 2 ? 3 : 1); ++i) {
    const auto [to, cut, open] = steps[i];
    const size_t before = reversals_.size();
    exchange(first, last, cut);
    double closed = open - distance_(cut, first);
    if (closed <= 1e-13 * length_) {  // rounding could fake so small a gain, again and again
      added_.push_back({last, to});
      closed = depth < deepest_ ? extend(first, cut, open, depth + 1) : 0;
      added_.pop_back();
    }
    if (closed > 0) {
      wake(last), wake(to), wake(cut);
      return closed;
    }
    undo_to(before);
  }
  return 0;
}

// Likewise for split cities, where no stretch may be turned around: each move swaps two. The tour
// `a b..c d..e f` becomes `a d..e b..c f`, and the chain goes on by removing the edge from a to d.
double Tours::extend_directed(int a, int b, double gain, int depth) {
  const bool forward = next(a) == b;
  const auto after = [&](int city) { return forward ? next(city) : previous(city); };
  const auto steps_from_b = [&](int city) {
    const int steps = forward ? place_[city] - place_[b] : place_[b] - place_[city];
    return steps < 0 ? steps + n_ : steps;
  };
  const auto is_new = [&](int city) {
    return std::ranges::any_of(added_, [&](Edge edge) { return edge.a == city || edge.b == city; });
  };
  struct Move {
    int c, d, e, f;
    double gain;
  } best{};
  for (const int e : nearest(b)) {
    const double left = gain - distance_(b, e);
    if (left <= 0 || e == a || is_new(e)) continue;
    const int f = after(e);
    for (const int c : nearest(f)) {
      const double rest = left + distance_(e, f) - distance_(f, c);
      if (rest <= 0 || steps_from_b(c) >= steps_from_b(e) || is_new(c)) continue;
      const int d = after(c);
      const double open = rest + distance_(c, d), closed = open - distance_(d, a);
      if (closed > 1e-13 * length_) {
        swap_stretches(a, b, c, d, e);
        for (const int city : {b, c, d, e, f}) wake(city);
        return closed;
      }
      if (open > best.gain) best = {c, d, e, f, open};
    }
  }
  if (best.gain == 0 || depth >= deepest_) return 0;
  const auto [c, d, e, f, open] = best;
  const size_t before = reversals_.size();
  swap_stretches(a, b, c, d, e);
  added_.push_back({c, e});
  const double closed = extend_directed(a, d, open, depth + 1);
  added_.pop_back();
  if (closed == 0) return undo_to(before), 0;
  for (const int city : {b, c, d, e, f}) wake(city);
  return closed;
}

// Makes `a d..e b..c` of `a b..c d..e`.
void Tours::swap_stretches(int a, int b, int c, int d, int e) {
  exchange(a, b, e), exchange(a, e, d), exchange(e, c, b);
}

// Turns the stretch from `b`, a neighbour of `a`, to `c` around, so that `c` follows `a`.
void Tours::exchange(int a, int b, int c) {
  if (next(a) != b) std::swap(b, c);
  int start = place_[b], count = place_[c] - start + 1;
  if (count <= 0) count += n_;
  if (2 * count > n_) start = (start + count) % n_, count = n_ - count;
  reversals_.push_back({start, count});
  reverse(reversals_.back());
}

void Tours::reverse(Stretch stretch) {
  auto [left, count] = stretch;
  int right = (left + count + n_ - 1) % n_;
  for (; count > 1; count -= 2) {
    std::swap(order_[left], order_[right]);
    place_[order_[left]] = left, place_[order_[right]] = right;
    left = left + 1 == n_ ? 0 : left + 1;
    right = (right ? right : n_) - 1;
  }
}

void Tours::undo_to(size_t reversals) {
  for (; reversals_.size() > reversals; reversals_.pop_back()) reverse(reversals_.back());
}

}  // namespace feedline::tsp
