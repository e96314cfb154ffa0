// Nagata and Kobayashi's edge-assembly crossover: a child is one parent with a few of the other's
// edges, and with the shortest edges that make a tour of it again.
#pragma once

#include <array>

#include "tours.h"

namespace feedline::tsp {

// An edge that a tour gains (+1) or loses (-1).
struct Change {
  int a, b, sign;
};

// A tour both as a sequence and as the two neighbours of each city.
struct Member {
  Member(std::vector<int> tour, const Distances& distance);

  void apply(Change change);               // to `links` alone
  void revert(int city);                   // its links, to what `order` says
  void settle(const Distances& distance);  // all else, to what `links` say

  std::vector<int> order, place;
  std::vector<std::array<int, 2>> links;
  double length;
};

class Crossover {
 public:
  struct Child {
    std::vector<Change> changes;  // to be applied in order
    double gain;
  };

  Crossover(const Distances& distance, const Tours& tours);

  // Finds up to `most` cycles that take turns between edges of only one and only the other parent,
  // and counts them. Each can make a child.
  int pair(const Member& mother, const Member& father, int most, Random& random);

  // The child of that cycle, until the next call. `mother` is changed, and then put back.
  const Child& child(Member& mother, int cycle);

 private:
  // A stretch of the mother's order that the cycle leaves whole. It ends where the next one starts.
  struct Segment {
    int start, size, subtour;
  };

  int take_edge(int parent, int city, Random& random);
  void change(Member& mother, Change change);
  int find_subtours(const Member& mother, std::span<const int> cycle);
  void merge_smallest_subtour(Member& mother);
  int subtour_at(int place) const;
  void unite(int subtour, int other);

  const Distances& distance_;
  const Tours& tours_;
  const int n_;
  std::array<std::vector<std::array<int, 2>>, 2> unshared_;  // by parent and city; -1 for none
  std::array<std::vector<int>, 2> step_of_;  // where on `path_` each parent's edge leaves a city
  std::vector<int> differing_, path_;
  std::vector<int> cycles_, cycle_ends_;  // their cities; the first edge of each is the mother's
  std::vector<Segment> segments_;
  std::vector<int> sizes_, inside_;
  std::vector<char> is_inside_;
  Child child_;
};

}  // namespace feedline::tsp
