// The linear relaxation of the tour problem, on the edges and cuts that have mattered so far.
#pragma once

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
  bool add_cuts(std::vector<Cut> cuts);
  void drop_idle_cuts();

  struct Priced {
    double bound;  // no tour within the variables' bounds is shorter, whatever `lp` got wrong
    bool grown;    // edges that would lower the objective have joined `lp`
  };
  // With `prune`, forgets the edges that only tours longer than `cutoff` use.
  Priced price(double cutoff, bool prune);

 private:
  struct Active {
    Cut cut;
    int idle;
  };

  void add_edge(Edge edge);

  const Distances& distance_;
  int n_;
  double longest_, noise_;
  std::vector<Edge> edges_, outside_;  // by variable; and those that are not in `lp`
  std::vector<Active> cuts_;           // by row, after the cities' own
  std::vector<Entry> entries_;
  std::vector<Flow> flows_;
};

}  // namespace feedline::tsp
