#include "search.h"

#include <map>
#include <utility>

#include "relaxation.h"

namespace feedline::tsp {
namespace {

constexpr size_t kTrials = 6;
constexpr int kTrialPivots = 20;

struct Choice {
  int variable;
  bool used;
};
using Node = std::vector<Choice>;

// Best first: always the open node with the least bound. Each goes on from the last one's basis.
class Search {
 public:
  Search(const Distances& distance, Tours& tours, Deadline& deadline)
      : distance_(distance),
        tours_(tours),
        deadline_(deadline),
        first_length_(tours.length()),
        noise_(distance.whole() ? std::min(0.1, 1e-6 * first_length_) : 5e-11 * first_length_),
        relaxation_(distance, tours, noise_) {}

  // Tolerances follow the first tour, so a far shorter one calls for a new search.
  bool outdated() const { return tours_.length() < first_length_ / 3; }

  double run() {
    double stuck = INFINITY;  // the least bound of nodes that rounding errors left undecided
    for (open_.emplace(0, Node()); !open_.empty(); ++nodes_) {
      auto first = open_.extract(open_.begin());
      double& bound = first.key();
      if (bound > cutoff()) break;
      enter(std::move(first.mapped()));
      const bool fractional = tighten(bound);
      if (bound > cutoff()) continue;
      if (deadline_.passed() || outdated())
        return std::min({stuck, bound, open_.empty() ? bound : open_.begin()->first});
      if (!fractional || !branch(bound)) stuck = std::min(stuck, bound);
    }
    return stuck;
  }

 private:
  double cutoff() const { return cutoff_for(distance_, tours_.length()); }

  void enter(Node node) {
    const auto same = [](Choice a, Choice b) {
      return a.variable == b.variable && a.used == b.used;
    };
    const auto [left, entered] = std::ranges::mismatch(node_, node, same);
    for (const Choice old : std::span(left, node_.end())) lp_.set_bounds(old.variable, 0, 1);
    for (const auto [variable, used] : std::span(entered, node.end()))
      lp_.set_bounds(variable, used, used);
    node_ = std::move(node);
  }

  // Raises the current node's bound by cuts. True if that ends at a fractional solution.
  bool tighten(double& bound) {
    const int n = distance_.cities();
    bool refreshed = false, searched = false;
    double before = -INFINITY;
    int slow_rounds = 0;
    for (int round = 1;; ++round) {
      const auto status = lp_.solve(cutoff() + noise_, 1000 * n, deadline_);
      const bool late =
          status == Simplex::Status::kUnfinished || (round % 4 == 0 && deadline_.passed());
      bool fractional = false;
      if (status == Simplex::Status::kOptimal && !late) {
        const double objective = lp_.state.objective;
        if (objective > before) relaxation_.drop_idle_cuts();
        if (round % 8 == 0) {
          const auto priced = relaxation_.price(cutoff(), false);
          bound = std::max(bound, priced.bound);
          if (priced.grown) continue;
        }
        const auto& flows = relaxation_.flows();
        if (relaxation_.add_cuts(violated_subtours(n, flows))) continue;
        fractional = std::ranges::any_of(flows, [](Flow flow) { return flow.amount < 1 - 1e-5; });
        slow_rounds += objective - before < 0.02 * (cutoff() - objective);
        before = objective;
        if (fractional && slow_rounds < (nodes_ ? 2 : 6) &&
            relaxation_.add_cuts(violated_combs(n, flows, random_)))
          continue;
        if (!fractional || !std::exchange(searched, true)) {
          const double length = tours_.length();
          follow(flows);
          if (fractional) tours_.kick(nodes_ ? (nodes_ % 8 ? 0 : 8) : n / 4);
          if (outdated()) return false;
          if (tours_.length() < length) continue;
        }
      }
      const auto priced = relaxation_.price(cutoff(), fractional && !nodes_);
      bound = std::max(bound, priced.bound);
      if (bound > cutoff() || late) return false;
      if (priced.grown) continue;
      if (fractional) return true;
      if (std::exchange(refreshed, true)) return false;
      lp_.refresh();
    }
  }

  // Tries the tour that a solution suggests.
  void follow(std::vector<Flow> flows) {
    std::ranges::stable_sort(flows, std::greater(), &Flow::amount);
    std::vector<Edge> edges;
    edges.reserve(flows.size());
    for (const Flow flow : flows) edges.push_back({flow.a, flow.b});
    tours_.try_edges(edges);
  }

  // Tries a few pivots on both sides of several edges, and splits on the one that gains most.
  bool branch(double bound) {
    std::vector<std::pair<double, int>> ranked;
    for (const int variable : lp_.state.basis) {
      const Simplex::Variable& x = lp_.state.variables[variable];
      if (relaxation_.is_edge(variable) && x.lower < x.upper &&
          std::abs(x.value - 0.5) < 0.5 - 1e-6)
        ranked.emplace_back(-x.value * (1 - x.value) * std::sqrt(std::abs(x.cost)), variable);
    }
    if (ranked.empty()) return false;
    std::ranges::sort(ranked);
    ranked.resize(std::min(ranked.size(), kTrials));
    saved_ = lp_.state;
    const double gap = cutoff() + noise_ - saved_.objective;
    double best_score = -1;
    int best = ranked[0].second;
    for (const auto& [rank, variable] : ranked) {
      double score = 1;
      for (const bool used : {false, true}) {
        lp_.set_bounds(variable, used, used);
        const bool closed =
            lp_.solve(cutoff() + noise_, kTrialPivots, deadline_) == Simplex::Status::kAboveCutoff;
        score *= 1e-3 + (closed ? 1 : (lp_.state.objective - saved_.objective) / gap);
        lp_.state = saved_;
      }
      if (score > best_score) best_score = score, best = variable;
      if (score >= 1) break;
    }
    for (const bool used : {false, true}) {
      Node child = node_;
      child.push_back({best, used});
      open_.emplace_hint(open_.lower_bound(bound), bound, std::move(child));
    }
    return true;
  }

  const Distances& distance_;
  Tours& tours_;
  Deadline& deadline_;
  const double first_length_, noise_;
  Relaxation relaxation_;
  Simplex& lp_ = relaxation_.lp;
  Simplex::State saved_;
  std::multimap<double, Node> open_;
  Node node_;
  int64_t nodes_ = 0;
  Random random_{1};
};

}  // namespace

double cutoff_for(const Distances& distance, double length) {
  return distance.whole() ? length - 1 : length * (1 - 5e-10);
}

double branch_and_cut(const Distances& distance, Tours& tours, Deadline& deadline) {
  while (tours.length() > 0) {
    Search search(distance, tours, deadline);
    const double bound = search.run();
    if (!search.outdated() || deadline.passed()) return bound;
  }
  return 0;
}

}  // namespace feedline::tsp
