// The linear relaxation of the tour problem, on the edges and cuts that have mattered so far.
#pragma once

#include <deque>

#include "cuts.h"
#include "simplex.h"
#include "tours.h"

namespace feedline::tsp {

class Relaxation {
 public:
  // The costs in `lp` lie below the distances by at most `noise` a tour, which breaks ties.
  Relaxation(const Distances& distance, const Tours& tours, double noise);

  Simplex lp;

  bool is_edge(int variable) const {
    return variable < std::ssize(edges_) && edges_[variable].a >= 0;
  }
  const std::vector<Flow>& flows();
  // The inverse grows with the square of the rows. Without room, add only the cuts that a proof
  // cannot do without: those against subtours.
  bool has_room() const { return lp.rows() <= 3 * n_ + 100; }
  bool add_cuts(std::vector<Cut> cuts);
  void drop_idle_cuts();
  bool recall_cuts();  // adds the dropped ones that `flows()` violates

  // Variables that are whole in a tour, fractional now, and likely to be worth branching on:
  // edges, and the slacks that count how often a set of cities is entered.
  std::vector<int> branching_candidates();
  void pin(int variable);                    // keeps a slack's row for good
  std::vector<Edge> required_edges() const;  // by their bounds
  int free_edge();  // the variable of the most used edge that is not fixed, or -1 if all are

  struct Priced {
    double bound;  // no tour within the variables' bounds is shorter, whatever `lp` got wrong
    bool grown;    // edges that would lower the objective have joined `lp`
  };
  // With `prune`, forgets the edges that only tours longer than `cutoff` use.
  Priced price(double cutoff, bool prune);

 private:
  struct Active {
    Cut cut;
    int idle = 0;
    bool pinned = false, useful = false;  // useful: it was binding at the end of some node
  };

  int add_edge(Edge edge);  // gives its variable
  void find_clusters();

  const Distances& distance_;
  int n_;
  double longest_, noise_;
  std::vector<Edge> edges_, outside_;             // by variable; and those that are not in `lp`
  std::vector<Active> cuts_;                      // by row, after the cities' own
  std::vector<std::pair<Cut, double>> clusters_;  // and how far each stands apart
  std::deque<Cut> dropped_;
  std::vector<Entry> entries_;
  std::vector<Flow> flows_;
};

}  // namespace feedline::tsp
