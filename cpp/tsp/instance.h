// What every part of the solver shares: the distances, and when to give up.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <span>
#include <vector>

namespace feedline::tsp {

struct Edge {
  int a, b;
};

// Exact distances between points, or the integers of TSPLIB's EUC_2D, CEIL_2D and ATT.
enum class Metric { kExact, kNearest, kCeiling, kAtt };

// Distances of at least 0. Exact ones of points are in units of `unit()`, a power of two near their
// extent, so that squares neither overflow nor vanish.
class Distances {
 public:
  static Distances of_points(std::span<const double> xy, Metric metric = Metric::kExact) {
    Distances made(static_cast<int>(xy.size() / 2), metric != Metric::kExact);
    made.xy_ = xy, made.metric_ = metric;
    if (made.whole_) return made;
    double extent = 0;
    for (size_t i = 2; i < xy.size(); ++i) extent = std::max(extent, std::abs(xy[i] - xy[i % 2]));
    made.scale_ = std::ldexp(1.0, extent > 0 ? std::clamp(-std::ilogb(extent), -1000, 1000) : 0);
    return made;
  }

  static Distances of_matrix(std::span<const double> matrix, int cities, bool whole, double unit) {
    Distances made(cities, whole);
    made.matrix_ = matrix, made.scale_ = 1 / unit;
    return made;
  }

  // The searches need symmetry, so they see each city of an asymmetric matrix as two: one enters
  // at 2 * city and leaves from 2 * city + 1. Every tour has the edge that ties the two together,
  // and its other edges each join an exit to an entrance.
  Distances split() const {
    Distances made(2 * cities_, whole_);
    made.arcs_ = matrix_, made.scale_ = scale_;
    return made;
  }
  bool is_split() const { return !arcs_.empty(); }
  bool tied(int a, int b) const { return is_split() && (a ^ b) == 1; }
  // Whether a tour can both have the edge and lack it.
  bool optional(int a, int b) const { return !is_split() || ((a ^ b) % 2 && !tied(a, b)); }

  // Looks distances up from now on, in `table`.
  void tabulate(std::vector<double>& table) {
    if (!matrix_.empty()) return;
    table.assign(size_t(cities_) * cities_, 0);
    for (int a = 0; a < cities_; ++a)
      for (int b = 0; b < a; ++b) table[a * cities_ + b] = table[b * cities_ + a] = (*this)(a, b);
    matrix_ = table;
  }

  double operator()(int a, int b) const {
    if (!matrix_.empty()) return matrix_[size_t(a) * cities_ + b];
    if (is_split()) return arc(a, b);
    const double dx = (xy_[2 * a] - xy_[2 * b]) * scale_;
    const double dy = (xy_[2 * a + 1] - xy_[2 * b + 1]) * scale_;
    const double square = dx * dx + dy * dy;
    if (metric_ == Metric::kExact) return std::sqrt(square);
    if (metric_ == Metric::kNearest) return std::floor(std::sqrt(square) + 0.5);
    return std::ceil(std::sqrt(metric_ == Metric::kAtt ? square / 10 : square));
  }

  double length(std::span<const int> tour) const {
    if (tour.size() < 2) return 0;
    double sum = 0;
    for (size_t i = 1; i < tour.size(); ++i) sum += (*this)(tour[i - 1], tour[i]);
    return sum + (*this)(tour.back(), tour.front());
  }

  int cities() const { return cities_; }
  bool whole() const { return whole_; }  // all are integers, and so is any sum of them
  double unit() const { return 1 / scale_; }

 private:
  Distances(int cities, bool whole) : cities_(cities), whole_(whole) {}

  double arc(int a, int b) const {
    if (!optional(a, b)) return tied(a, b) ? 0 : INFINITY;
    const int from = (a % 2 ? a : b) / 2, to = (a % 2 ? b : a) / 2;
    return arcs_[size_t(from) * (cities_ / 2) + to];
  }

  int cities_;
  bool whole_;
  std::span<const double> xy_, matrix_, arcs_;
  Metric metric_ = Metric::kExact;
  double scale_ = 1;
};

// The clock only ever ends a search and never steers one, so a proved tour does not depend on it.
class Deadline {
 public:
  // `poll` is called every 50 ms, and throws to abandon all work.
  explicit Deadline(std::function<void()> poll) : poll_(std::move(poll)) {}

  void restart(double seconds) { end_ = now() + seconds, passed(); }

  bool passed() {
    const double time = now();
    if (time > next_poll_) {
      poll_();
      next_poll_ = now() + 0.05;
    }
    return time > end_;
  }

 private:
  static double now() {
    using namespace std::chrono;
    return duration<double>(steady_clock::now().time_since_epoch()).count();
  }

  std::function<void()> poll_;
  double end_ = 0, next_poll_ = now() + 0.05;
};

}  // namespace feedline::tsp
