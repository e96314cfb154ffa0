#include "search.h"

#include <array>
#include <map>
#include <utility>

#include "relaxation.h"

namespace feedline::tsp {
namespace {

constexpr int kTrialPivots = 40;

using Range = std::array<short, 2>;
struct Choice {
  int variable;
  Range before, after;
  bool operator==(const Choice&) const = default;
};
using Node = std::vector<Choice>;

// What has been tried at one node.
struct Effort {
  double objective = -INFINITY, dropped_at = -INFINITY;
  int slow_rounds = 0;
  bool fractional = false, followed = false, kicked = false;
};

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

  double run(int64_t most_nodes, double most_work) {
    lp_.work_left = most_work;
    for (open_.emplace(0, Node()); !open_.empty(); ++nodes_) {
      auto first = open_.extract(open_.begin());
      double& bound = first.key();
      if (bound > cutoff()) break;
      enter(std::move(first.mapped()));
      const bool fractional = tighten(bound);
      if (bound > cutoff()) continue;
      if (spent() || outdated() || nodes_ == most_nodes)
        return open_.empty() ? bound : std::min(bound, open_.begin()->first);
      const auto candidates = fractional ? relaxation_.branching_candidates() : std::vector<int>();
      candidates.empty() ? enumerate(bound) : split(most_promising(candidates), bound);
    }
    return INFINITY;
  }

 private:
  double cutoff() const { return cutoff_for(distance_, tours_.length()); }
  bool spent() { return deadline_.passed() || lp_.work_left <= 0; }

  void enter(Node node) {
    const auto [left, entered] = std::ranges::mismatch(node_, node);
    for (auto old = node_.end(); old != left;) --old, limit(old->variable, old->before);
    for (const Choice& choice : std::span(entered, node.end()))
      limit(choice.variable, choice.after);
    node_ = std::move(node);
  }

  void limit(int variable, Range range) { lp_.set_bounds(variable, range[0], range[1]); }

  std::array<Choice, 2> sides_of(int variable) const {
    const Simplex::Variable& x = lp_.state.variables[variable];
    const short lower = x.lower, upper = x.upper;
    const short below = std::clamp(x.value, x.lower, x.upper - 1), above = below + 1;
    return {
        {{variable, {lower, upper}, {lower, below}}, {variable, {lower, upper}, {above, upper}}}};
  }

  // Raises the current node's bound. True if that ends at a fractional solution.
  bool tighten(double& bound) {
    Effort effort;
    bool refreshed = false;
    for (int round = 1;; ++round) {
      const auto status = lp_.solve(cutoff() + noise_, 1000 * n_, deadline_);
      const bool late = spent();
      const bool solved = status == Simplex::Status::kOptimal && !late;
      const bool pricing = solved && round % 8 == 0;  // lest cuts chase a solution on wrong edges
      if (solved && !pricing && improve(round, effort)) continue;
      if (outdated()) return false;
      const bool fractional = solved && !pricing && effort.fractional;
      const auto priced = relaxation_.price(cutoff(), fractional && !nodes_);
      bound = std::max(bound, priced.bound);
      if (bound > cutoff() || late) return false;
      if (priced.grown) effort.dropped_at = -INFINITY;  // new edges lower the objective
      if (priced.grown || pricing) continue;
      if (fractional) return true;
      if (std::exchange(refreshed, true)) return false;
      lp_.refresh();
    }
  }

  // Adds cuts that the solution violates, or else finds a shorter tour. False if neither.
  bool improve(int round, Effort& effort) {
    const double objective = lp_.state.objective, gain = objective - effort.objective;
    if (objective > effort.dropped_at + noise_ / n_)
      relaxation_.drop_idle_cuts(), effort.dropped_at = objective;
    const auto& flows = relaxation_.flows();
    if (nodes_ && round <= 3 && relaxation_.has_room() && relaxation_.recall_cuts()) return true;
    if (relaxation_.add_cuts(violated_subtours(n_, flows, tight_))) return true;
    effort.fractional =
        std::ranges::any_of(flows, [](Flow flow) { return flow.amount < 1 - 1e-5; });
    if (!effort.fractional) return follow(flows, 0);
    if (!nodes_ && !std::exchange(effort.followed, true) && follow(flows, 0)) return true;
    effort.slow_rounds += gain < 0.02 * (cutoff() - objective), effort.objective = objective;
    if (effort.slow_rounds < (nodes_ ? 4 : 10) && relaxation_.has_room() &&
        relaxation_.add_cuts(violated_halves(n_, flows, tight_, random_)))
      return true;
    return !std::exchange(effort.kicked, true) && follow(flows, nodes_ ? 2 : n_ / 2);
  }

  // Whether the tour that a solution suggests, or some kicks, beat the best one.
  bool follow(std::vector<Flow> flows, int kicks) {
    const double before = tours_.length();
    std::ranges::stable_sort(flows, std::greater(), &Flow::amount);
    std::vector<Edge> edges;
    edges.reserve(flows.size());
    for (const Flow flow : flows) edges.push_back({flow.a, flow.b});
    tours_.try_edges(edges);
    if (kicks) tours_.kick(kicks);
    return tours_.length() < before && !outdated();
  }

  // Tries a few pivots on both sides of several variables, and gives the one that gains most.
  int most_promising(std::span<const int> candidates) {
    saved_ = lp_.state;
    const double gap = cutoff() + noise_ - saved_.objective;
    double best_score = -1;
    int best = candidates[0];
    for (const int variable : candidates) {
      double score = 1;
      for (const Choice& side : sides_of(variable)) {
        if (score <= best_score) break;
        limit(variable, side.after);
        const auto status = lp_.solve(cutoff() + noise_, kTrialPivots, deadline_);

        const double gain = (lp_.state.objective - saved_.objective) / gap;
        score *= status == Simplex::Status::kAboveCutoff ? 1 : std::clamp(gain, 1e-3, 1.0);
        lp_.state = saved_;
      }
      if (score > best_score) best_score = score, best = variable;
    }
    return best;
  }

  // Rounding errors left the node undecided. Its edges are fixed one by one, which needs no help
  // from the linear program, until a bound decides it or at most one tour is left.
  void enumerate(double bound) {
    const std::vector<Edge> required = relaxation_.required_edges();
    const int variable = std::ssize(required) < n_ ? relaxation_.free_edge() : -1;
    variable < 0 ? tours_.try_edges(required) : split(variable, bound);
  }

  void split(int variable, double bound) {
    relaxation_.pin(variable);
    for (const Choice& side : sides_of(variable)) {
      Node child = node_;
      child.push_back(side);
      open_.emplace_hint(open_.lower_bound(bound), bound, std::move(child));
    }
  }

  const Distances& distance_;
  Tours& tours_;
  Deadline& deadline_;
  const int n_ = distance_.cities();
  const double first_length_, noise_;
  Relaxation relaxation_;
  Simplex& lp_ = relaxation_.lp;
  Simplex::State saved_;
  std::multimap<double, Node> open_;
  Node node_;
  Sets tight_;
  int64_t nodes_ = 0;
  Random random_{1};
};

}  // namespace

double cutoff_for(const Distances& distance, double length) {
  return distance.whole() ? length - 1 : length * (1 - 5e-10);
}

double branch_and_cut(const Distances& distance, Tours& tours, Deadline& deadline,
                      int64_t most_nodes, double most_work) {
  while (tours.length() > 0) {
    Search search(distance, tours, deadline);
    const double bound = search.run(most_nodes, most_work);
    if (!search.outdated() || deadline.passed()) return bound;
  }
  return 0;
}

}  // namespace feedline::tsp
