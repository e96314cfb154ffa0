// Short tours without proof: greedy matching, then Lin-Kernighan moves and random kicks.
#pragma once

#include "instance.h"
#include "random.h"

namespace feedline::tsp {

// Keeps the shortest tour met so far. Needs four cities.
class Tours {
 public:
  // With `shares` of a lower bound, an edge counts as near by what it exceeds those of its ends.
  Tours(const Distances& distance, Deadline& deadline, std::span<const double> shares = {});

  // Builds a tour from as many of `edges` as fit, the first ones first, and improves it.
  void try_edges(std::span<const Edge> edges);
  void kick(int times);
  // A tour from a random start that no single move shortens. It lasts until the next change.
  const std::vector<int>& fresh(Random& random);
  void offer(std::span<const int> tour);

  const std::vector<int>& best() const { return best_; }
  double length() const { return length_; }
  std::span<const int> nearest(int city) const {
    return {&nearest_[city * width_], size_t(width_)};
  }

 private:
  struct Stretch {
    int start, count;
  };

  std::vector<int> join(std::span<const Edge> edges) const;
  void start_from(std::span<const int> tour);
  void befriend(int city, int other);
  double descend(int deepest);
  double extend(int first, int last, double gain, int depth);
  double extend_directed(int first, int last, double gain, int depth);
  void swap_stretches(int a, int b, int c, int d, int e);
  void exchange(int a, int b, int c);
  void reverse(Stretch stretch);
  void undo_to(size_t reversals);
  void wake(int city);
  int next(int city) const { return order_[place_[city] + 1 == n_ ? 0 : place_[city] + 1]; }
  int previous(int city) const { return order_[(place_[city] ? place_[city] : n_) - 1]; }

  const Distances& distance_;
  Deadline& deadline_;
  int n_, width_, deepest_ = 0;
  std::vector<int> nearest_, best_, order_, place_, awake_;
  std::vector<char> is_awake_;
  std::vector<Stretch> reversals_;
  std::vector<Edge> added_;
  double length_ = INFINITY, polished_ = INFINITY;  // polished: no single move shortens it
  Random random_{0};
};

}  // namespace feedline::tsp
