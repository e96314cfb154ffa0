#include "crossover.h"

#include <utility>

namespace feedline::tsp {

Member::Member(std::vector<int> tour, const Distances& distance)
    : order(std::move(tour)),
      place(order.size()),
      links(order.size()),
      length(distance.length(order)) {
  for (int i = 0; i < std::ssize(order); ++i) place[order[i]] = i;
  for (const int city : order) revert(city);
}

void Member::apply(Change change) {
  for (const auto& [city, other] : {std::pair(change.a, change.b), {change.b, change.a}}) {
    const int before = change.sign > 0 ? -1 : other, after = change.sign > 0 ? other : -1;
    links[city][links[city][0] != before] = after;
  }
}

void Member::revert(int city) {
  const int at = place[city], last = order.size() - 1;
  links[city] = {order[at ? at - 1 : last], order[at < last ? at + 1 : 0]};
}

void Member::settle(const Distances& distance) {
  for (int i = 0, before = links[0][0], city = 0; i < std::ssize(order); ++i) {
    order[i] = city, place[city] = i;
    before = std::exchange(city, links[city][0] ^ links[city][1] ^ before);
  }
  length = distance.length(order);
}

Crossover::Crossover(const Distances& distance, const Tours& tours)
    : distance_(distance), tours_(tours), n_(distance.cities()), is_inside_(n_) {
  for (const int parent : {0, 1}) unshared_[parent].resize(n_), step_of_[parent].assign(n_, -1);
}

int Crossover::pair(const Member& mother, const Member& father, int most, Random& random) {
  differing_.clear(), cycles_.clear(), cycle_ends_.assign(1, 0);
  for (int city = 0; city < n_; ++city) {
    const auto hers = mother.links[city], his = father.links[city];
    if (hers[0] + hers[1] == his[0] + his[1] && (hers[0] == his[0] || hers[0] == his[1])) continue;
    differing_.push_back(city);
    for (const int i : {0, 1}) {
      unshared_[0][city][i] = hers[i] == his[0] || hers[i] == his[1] ? -1 : hers[i];
      unshared_[1][city][i] = his[i] == hers[0] || his[i] == hers[1] ? -1 : his[i];
    }
  }

  // A random walk that uses each edge once, and sheds a cycle whenever it meets itself in step.
  while (std::ssize(cycle_ends_) <= most && !differing_.empty()) {
    int& start = differing_[random.below(differing_.size())];
    if (unshared_[0][start][0] < 0 && unshared_[0][start][1] < 0) {
      start = differing_.back(), differing_.pop_back();
      continue;
    }
    path_.assign(1, start), step_of_[0][start] = 0;
    do {
      const int step = path_.size(), city = take_edge((step - 1) % 2, path_.back(), random);
      path_.push_back(city);
      const int met = step_of_[step % 2][city];
      if (met < 0) {
        step_of_[step % 2][city] = step;
        continue;
      }
      cycles_.insert(cycles_.end(), path_.begin() + met + met % 2, path_.begin() + step + met % 2);
      cycle_ends_.push_back(cycles_.size());
      for (int i = met + 1; i < step; ++i) step_of_[i % 2][path_[i]] = -1;
      path_.resize(met + 1);
    } while (path_.size() > 1);
    step_of_[0][start] = -1;
  }
  return std::min<int>(most, cycle_ends_.size() - 1);
}

// Uses up one of a parent's unshared edges at `city`, and gives its other end.
int Crossover::take_edge(int parent, int city, Random& random) {
  auto& here = unshared_[parent][city];
  const int other = std::exchange(here[here[0] < 0 || (here[1] >= 0 && random.below(2))], -1);
  auto& there = unshared_[parent][other];
  there[there[0] != city] = -1;
  return other;
}

const Crossover::Child& Crossover::child(Member& mother, int number) {
  const std::span<const int> cycle(cycles_.begin() + cycle_ends_[number],
                                   cycles_.begin() + cycle_ends_[number + 1]);
  const int size = cycle.size();
  child_.changes.clear(), child_.gain = 0;
  for (int i = 0; i < size; i += 2) change(mother, {cycle[i], cycle[i + 1], -1});
  for (int i = 0; i < size; i += 2) change(mother, {cycle[i ? i - 1 : size - 1], cycle[i], +1});
  for (int left = find_subtours(mother, cycle); left > 1; --left) merge_smallest_subtour(mother);
  for (const auto [a, b, sign] : child_.changes)
    if (sign < 0) mother.revert(a), mother.revert(b);
  return child_;
}

void Crossover::change(Member& mother, Change change) {
  mother.apply(change);
  child_.changes.push_back(change);
  child_.gain -= change.sign * distance_(change.a, change.b);
}

// Works on segments, not cities, so that a child costs little however long the tour is.
int Crossover::find_subtours(const Member& mother, std::span<const int> cycle) {
  const int size = cycle.size();
  int count = size / 2;
  segments_.clear(), sizes_.clear();
  for (int i = 0; i < size; i += 2) {
    const auto [low, high] = std::minmax(mother.place[cycle[i]], mother.place[cycle[i + 1]]);
    segments_.push_back({high == low + 1 ? high : 0, 0, 0});
  }
  std::ranges::sort(segments_, {}, &Segment::start);  // no two are equal
  for (int i = 0; i < count; ++i) {
    const int end = i + 1 < count ? segments_[i + 1].start : segments_[0].start + n_;
    segments_[i].size = end - segments_[i].start, segments_[i].subtour = i;
    sizes_.push_back(segments_[i].size);
  }
  for (int i = 0; i < size; i += 2) {
    const int one = subtour_at(mother.place[cycle[i ? i - 1 : size - 1]]);
    const int other = subtour_at(mother.place[cycle[i]]);
    if (one != other) unite(one, other), --count;
  }
  return count;
}

// Trades an edge of the smallest subtour and one of another for the two that join them best.
void Crossover::merge_smallest_subtour(Member& mother) {
  const int smallest = std::ranges::min_element(sizes_) - sizes_.begin();
  const auto city_at = [&](int place) { return mother.order[place < n_ ? place : place - n_]; };
  inside_.clear();
  for (const auto [start, size, subtour] : segments_)
    for (int i = 0; subtour == smallest && i < size; ++i) inside_.push_back(city_at(start + i));
  for (const int city : inside_) is_inside_[city] = 1;

  double least = INFINITY;
  std::array<int, 4> best{};
  const auto saving = [&](int a, int b) {
    return distance_.tied(a, b) ? -INFINITY : distance_(a, b);
  };
  const auto try_edge = [&](int a, int c) {
    if (is_inside_[c]) return;
    const double across = distance_(a, c);
    const auto& beyond = mother.links[c];
    const std::array freed{saving(c, beyond[0]), saving(c, beyond[1])};
    for (const int b : mother.links[a]) {
      const double open = across - saving(a, b);
      for (const int i : {0, 1})
        if (const double cost = open - freed[i] + distance_(b, beyond[i]); cost < least)
          least = cost, best = {a, b, c, beyond[i]};
    }
  };
  for (const int a : inside_)
    for (const int c : tours_.nearest(a)) try_edge(a, c);
  // A cluster has no near city outside, but some of the edges that it has just lost led out.
  for (const auto [a, b, sign] : child_.changes)
    if (is_inside_[a] != is_inside_[b]) is_inside_[a] ? try_edge(a, b) : try_edge(b, a);
  for (const int city : inside_) is_inside_[city] = 0;

  const auto [a, b, c, d] = best;
  for (const Change step : {Change{a, b, -1}, {c, d, -1}, {a, c, +1}, {b, d, +1}})
    change(mother, step);
  unite(smallest, subtour_at(mother.place[c]));
}

int Crossover::subtour_at(int place) const {
  const auto after = std::ranges::upper_bound(segments_, place, {}, &Segment::start);
  return (after == segments_.begin() ? segments_.end() : after)[-1].subtour;
}

void Crossover::unite(int subtour, int other) {
  for (Segment& segment : segments_)
    segment.subtour = segment.subtour == subtour ? other : segment.subtour;
  sizes_[other] += std::exchange(sizes_[subtour], n_);  // so that it is never the smallest
}

}  // namespace feedline::tsp
