#include "relaxation.h"

#include <numeric>
#include <tuple>

namespace feedline::tsp {

__extension__ typedef __int128 int128;

constexpr size_t kFirstNeighbours = 4, kMostDropped = 500;
constexpr int kLongestIdle = 3;

Relaxation::Relaxation(const Distances& distance, const Tours& tours, double noise)
    : lp(distance.cities() * 5 / 4 + 2, 6 * distance.cities(), noise / distance.cities() / 100),
      distance_(distance),
      n_(distance.cities()),
      longest_(2 * tours.length()),
      noise_(noise) {
  std::vector<char> chosen(n_ * n_);
  const auto choose = [&](int a, int b) { chosen[a * n_ + b] = chosen[b * n_ + a] = 1; };
  for (int city = 0; city < n_; ++city) {
    lp.add_row({}, 2, true);
    choose(tours.best()[city], tours.best()[(city + 1) % n_]);
    const auto nearest = tours.nearest(city);
    for (const int other : nearest.first(std::min(kFirstNeighbours, nearest.size())))
      choose(city, other);
  }
  edges_.reserve(6 * n_), outside_.reserve(n_ * n_ / 2), flows_.reserve(2 * n_);
  for (int a = 0; a < n_; ++a)
    for (int b = 0; b < a; ++b) {
      if (chosen[a * n_ + b])
        add_edge({a, b});
      else if (distance.optional(a, b))
        outside_.push_back({a, b});
    }
}

int Relaxation::add_edge(Edge edge) {
  entries_.assign({{edge.a, 1}, {edge.b, 1}});
  for (int i = 0; i < std::ssize(cuts_); ++i)
    if (const int count = cuts_[i].cut.coefficient(edge))
      entries_.push_back({n_ + i, float(count)});
  const double nudge = Random(edge.a * n_ + edge.b).unit() * noise_ / n_;
  const size_t variable =
      lp.add_variable(std::min(distance_(edge.a, edge.b), longest_) - nudge, entries_);
  edges_.resize(std::max(edges_.size(), variable + 1), {-1, -1});
  edges_[variable] = edge;
  if (distance_.tied(edge.a, edge.b)) lp.set_bounds(variable, 1, 1);
  return variable;
}

const std::vector<Flow>& Relaxation::flows() {
  flows_.clear();
  for (int variable = 0; variable < std::ssize(edges_); ++variable)
    if (const double amount = lp.state.variables[variable].value;
        amount > 1e-7 && is_edge(variable))
      flows_.push_back({edges_[variable].a, edges_[variable].b, amount});
  return flows_;
}

bool Relaxation::add_cuts(std::vector<Cut> cuts) {
  for (Cut& cut : cuts) {
    entries_.clear();
    for (int variable = 0; variable < std::ssize(edges_); ++variable)
      if (const int count = is_edge(variable) ? cut.coefficient(edges_[variable]) : 0)
        entries_.push_back({variable, float(count)});
    lp.add_row(entries_, cut.limit, false);
    cuts_.push_back({std::move(cut)});
  }
  return !cuts.empty();
}

void Relaxation::drop_idle_cuts() {
  for (int i = std::ssize(cuts_) - 1; i >= 0; --i) {
    cuts_[i].idle = lp.slack(n_ + i).place >= 0 ? cuts_[i].idle + 1 : 0;
    if (cuts_[i].idle <= kLongestIdle || cuts_[i].pinned) continue;
    lp.remove_row(n_ + i);
    if (cuts_[i].useful) dropped_.push_back(std::move(cuts_[i].cut));
    if (dropped_.size() > kMostDropped) dropped_.pop_front();
    std::swap(cuts_[i], cuts_.back());
    cuts_.pop_back();
  }
}

bool Relaxation::recall_cuts() {
  std::vector<std::pair<double, size_t>> violated;
  for (size_t i = 0; i < dropped_.size(); ++i)
    if (const double excess = dropped_[i].excess(flows_); excess > 0.02)
      violated.emplace_back(-excess, i);
  std::ranges::sort(violated);
  violated.resize(std::min<size_t>(violated.size(), 2 + n_ / 6));
  std::vector<Cut> cuts;
  for (const auto& [excess, i] : violated) cuts.push_back(std::move(dropped_[i]));
  std::erase_if(dropped_, [](const Cut& cut) { return cut.member.empty(); });
  const size_t before = cuts_.size();
  add_cuts(std::move(cuts));
  for (Active& added : std::span(cuts_).subspan(before)) added.useful = true;
  return cuts_.size() > before;
}

// Single linkage: the sets that form as cities are joined, the closest first.
void Relaxation::find_clusters() {
  std::vector<std::tuple<double, int, int>> waiting, tree;
  for (int city = 0; city < n_; ++city) waiting.emplace_back(INFINITY, city, 0);
  for (int last = n_ - 1; waiting.pop_back(), !waiting.empty();) {
    for (auto& [away, city, to] : waiting)
      if (distance_(last, city) < away) away = distance_(last, city), to = last;
    std::iter_swap(std::ranges::min_element(waiting), waiting.end() - 1);
    tree.push_back(waiting.back()), last = std::get<1>(waiting.back());
  }
  std::ranges::sort(tree);
  std::vector<int> name(n_);
  std::vector<double> formed(n_);
  std::iota(name.begin(), name.end(), 0);
  for (const auto& [away, a, b] : tree) {
    const int kept = name[a], gone = name[b];
    for (const int joined : {kept, gone}) {
      Cut cut = Cut::subtour(n_, [&](int city) { return name[city] == joined; });
      if (cut.limit > 1 && away > formed[joined])
        clusters_.emplace_back(std::move(cut), away - formed[joined]);
    }
    std::ranges::replace(name, gone, kept), formed[kept] = away;
  }
}

std::vector<int> Relaxation::branching_candidates() {
  const auto doubt = [](double value) {
    const double part = value - std::floor(value);
    return part * (1 - part);
  };
  const auto best = [](auto& ranked, size_t count) {
    std::erase_if(ranked, [](const auto& entry) { return entry.first >= 0; });
    std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
    ranked.erase(ranked.begin() + std::min(ranked.size(), count), ranked.end());
  };
  flows();
  const auto rank = [&](const Cut& cut, double weight) {
    const double used = cut.excess(flows_);
    return doubt(used) > 0.05 ? -doubt(used) * weight : 0;
  };
  std::vector<int> candidates;
  const auto offer = [&](const Cut& cut) {
    const int i = std::ranges::find(cuts_, cut, &Active::cut) - cuts_.begin();
    if (i == std::ssize(cuts_) && !(has_room() && add_cuts({cut}))) return;
    if (!std::ranges::count(candidates, lp.slack_of(n_ + i)))
      candidates.push_back(lp.slack_of(n_ + i));
  };

  if (clusters_.empty()) find_clusters();
  std::vector<std::pair<double, Cut>> clusters, handles;
  for (const auto& [cut, apart] : clusters_)
    if (const double found = rank(cut, apart); found < 0) clusters.emplace_back(found, cut);
  for (int i = 0; i < std::ssize(cuts_); ++i) {
    if (lp.slack(n_ + i).place >= 0) continue;
    cuts_[i].useful = true;
    Cut handle = Cut::subtour(n_, [&](int city) { return cuts_[i].cut.member[city] & 1; });
    if (const double found = rank(handle, -lp.dual(n_ + i)); found < 0)
      handles.emplace_back(found, std::move(handle));
  }
  best(clusters, 2), best(handles, 3);
  for (const auto& [found, cut] : clusters) offer(cut);
  for (const auto& [found, cut] : handles) offer(cut);

  std::vector<std::pair<double, int>> edges;
  for (const int variable : lp.state.basis)
    if (const auto& x = lp.state.variables[variable]; is_edge(variable) && doubt(x.value) > 1e-6)
      edges.emplace_back(-doubt(x.value) * std::sqrt(std::abs(x.cost) + noise_), variable);
  best(edges, 3);
  for (const auto& [found, variable] : edges) candidates.push_back(variable);
  return candidates;
}

void Relaxation::pin(int variable) {
  for (int i = 0; i < std::ssize(cuts_); ++i) cuts_[i].pinned |= lp.slack_of(n_ + i) == variable;
}

std::vector<Edge> Relaxation::required_edges() const {
  std::vector<Edge> required;
  for (int variable = 0; variable < std::ssize(edges_); ++variable)
    if (is_edge(variable) && lp.state.variables[variable].lower > 0)
      required.push_back(edges_[variable]);
  return required;
}

int Relaxation::free_edge() {
  const auto& x = lp.state.variables;
  int best = -1;
  for (int variable = 0; variable < std::ssize(edges_); ++variable)
    if (is_edge(variable) && x[variable].lower < x[variable].upper &&
        (best < 0 || x[variable].value > x[best].value))
      best = variable;
  if (best >= 0 || outside_.empty()) return best;
  best = add_edge(outside_.back());
  outside_.pop_back();
  return best;
}

// Weak duality holds for any multipliers of the right sign. So the duals are cut to integers, in
// units of 2^-52 of a tour, the distances are rounded down, and the sum has no rounding error.
Relaxation::Priced Relaxation::price(double cutoff, bool prune) {
  const double scale = std::ldexp(1.0, std::min(53 - std::ilogb(longest_), 1000));
  const auto fixed = [&](double value) {
    return std::abs(value * scale) < 0x1p61 ? static_cast<int64_t>(value * scale) : 0;
  };
  int128 sum = 0;
  std::vector<int64_t> duals(n_);
  for (int city = 0; city < n_; ++city) sum += 2 * (duals[city] = fixed(lp.dual(city)));
  std::vector<std::pair<const Cut*, int128>> binding;
  size_t lowering = 0;
  for (int i = 0; i < std::ssize(cuts_); ++i) {
    const int128 dual = fixed(lp.dual(n_ + i));
    const Simplex::Variable& slack = lp.slack(n_ + i);
    if (dual == 0 || (dual > 0 && !cuts_[i].pinned)) continue;
    sum += dual * (cuts_[i].cut.limit - static_cast<int>(dual < 0 ? slack.lower : slack.upper));
    binding.emplace_back(&cuts_[i].cut, dual);
    if (dual > 0) std::swap(binding[lowering++], binding.back());
  }
  // All but the first cuts raise a reduced cost, so they are left out once it is `enough`.
  const auto reduced_cost = [&](Edge edge, int128 enough) {
    const double length = std::min(distance_(edge.a, edge.b), longest_);
    int128 cost = static_cast<int64_t>(length * scale) - duals[edge.a] - duals[edge.b];
    for (size_t i = 0; i < binding.size() && (cost < enough || i < lowering); ++i)
      cost -= binding[i].second * binding[i].first->coefficient(edge);
    return cost;
  };

  for (int variable = 0; variable < std::ssize(edges_); ++variable) {
    if (!is_edge(variable)) continue;
    const Simplex::Variable& x = lp.state.variables[variable];
    if (x.lower > 0)
      sum += reduced_cost(edges_[variable], int128{1} << 100);
    else if (x.upper > 0)
      sum += std::min<int128>(reduced_cost(edges_[variable], 0), 0);
  }
  std::vector<std::pair<int128, size_t>> wanted;
  for (size_t i = 0; i < outside_.size(); ++i)
    if (const int128 cost = reduced_cost(outside_[i], 0); cost < 0)
      sum += cost, wanted.emplace_back(cost, i);
  const double bound = std::nextafter(static_cast<double>(sum), 0) / scale;
  if (bound > cutoff) return {bound, false};

  if (prune) {
    const int128 gap = static_cast<int64_t>(cutoff * scale) + 1 - sum;
    for (Edge& edge : outside_)
      if (reduced_cost(edge, gap) >= gap) edge.a = -1;
    std::vector<int> removed;
    for (int variable = 0; variable < std::ssize(edges_); ++variable) {
      const Simplex::Variable& x = lp.state.variables[variable];
      if (is_edge(variable) && x.place < 0 && x.value == 0 &&
          reduced_cost(edges_[variable], gap) >= gap)
        removed.push_back(variable), edges_[variable].a = -1;
    }
    lp.remove_variables(removed);
  }
  std::ranges::sort(wanted);
  wanted.resize(std::min<size_t>(wanted.size(), n_));
  for (const auto& [cost, i] : wanted) add_edge(outside_[i]), outside_[i].a = -1;
  if (prune || !wanted.empty()) std::erase_if(outside_, [](Edge edge) { return edge.a < 0; });
  return {bound, !wanted.empty()};
}

}  // namespace feedline::tsp
