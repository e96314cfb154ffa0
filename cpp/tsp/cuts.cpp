#include "cuts.h"

#include <numeric>

namespace feedline::tsp {
namespace {

constexpr double kTiny = 1e-6, kLeastViolation = 1e-2;

// The solution as a dense graph whose nodes are groups of cities, each named after one of them.
struct Groups {
  int cities;
  std::vector<int> names, group_of;
  std::vector<double> matrix, degree;

  Groups(int cities, std::span<const Flow> flows)
      : cities(cities), names(cities), matrix(size_t(cities) * cities), degree(cities, 2) {
    std::iota(names.begin(), names.end(), 0);
    group_of = names;
    for (const auto [a, b, amount] : flows) between(a, b) = between(b, a) = amount;
  }

  double& between(int a, int b) { return matrix[size_t(a) * cities + b]; }

  void merge(int kept, int gone) {
    degree[kept] += degree[gone] - 2 * between(kept, gone);
    std::erase(names, gone);
    for (const int other : names)
      if (between(gone, other) > 0 && other != kept)
        between(other, kept) = between(kept, other) += between(gone, other);
    for (int& group : group_of) group = group == gone ? kept : group;
  }

  // Merges groups that a whole edge joins, where `wanted`, for as long as there are any.
  void merge_whole_edges(auto wanted, auto merge_two) {
    for (int a = 0; a < cities; ++a)
      for (size_t i = 0; group_of[a] == a && i < names.size() && names.size() > 3; ++i)
        if (between(a, names[i]) > 1 - kTiny && wanted(a, names[i])) merge_two(a, names[i]), i = -1;
  }

  // The cut "a tour crosses the borders of these sets `crossings` times in all". `sets` holds
  // each group's bits. A set and the rest have one border, so the smaller one stands for both.
  void add_cut(std::vector<Cut>& cuts, auto sets, int count, int crossings) const {
    Cut cut{std::vector<uint64_t>(cities), -crossings / 2};
    for (int city = 0; city < cities; ++city) cut.sets[city] = sets(group_of[city]);
    for (int set = 0; set < count; ++set) {
      int size = 0;
      for (const uint64_t bits : cut.sets) size += bits >> set & 1;
      if (2 * size + int(cut.sets[0] >> set & 1) > cities)
        for (uint64_t& bits : cut.sets) bits ^= uint64_t{1} << set;
      cut.limit += std::min(size, cities - size);
    }
    if (std::ranges::find(cuts, cut) == cuts.end()) cuts.push_back(std::move(cut));
  }
};

// A handle and an odd number k of teeth, pairs of groups with one inside it: a tour crosses their
// borders at least 3k + 1 times. Handles grow along the edges that are nearest to a half.
void add_blossoms(Groups& groups, std::vector<Cut>& cuts) {
  std::vector<Flow> flows, fractional;
  for (size_t i = 0; i < groups.names.size(); ++i)
    for (size_t j = 0; j < i; ++j) {
      const int a = groups.names[i], b = groups.names[j];
      if (groups.between(a, b) > kTiny) flows.push_back({a, b, groups.between(a, b)});
    }
  const auto doubt = [](Flow flow) { return std::min(flow.amount, 1 - flow.amount); };
  for (const Flow flow : flows)
    if (doubt(flow) > kTiny) fractional.push_back(flow);
  std::ranges::stable_sort(fractional, std::greater(), doubt);

  std::vector<int> handle_of(groups.cities);
  std::iota(handle_of.begin(), handle_of.end(), 0);
  std::vector<const Flow*> teeth;
  for (const Flow joint : fractional) {
    const int handle = handle_of[joint.a], other = handle_of[joint.b];
    if (handle == other) continue;
    for (const int name : groups.names)
      handle_of[name] = handle_of[name] == other ? handle : handle_of[name];
    double slack = -1;
    const Flow* unsure = nullptr;
    teeth.clear();
    for (const Flow& flow : flows) {
      if ((handle_of[flow.a] == handle) == (handle_of[flow.b] == handle)) continue;
      if ((slack += doubt(flow)) > 0) break;
      if (flow.amount > 0.5) teeth.push_back(&flow);
      if (!unsure || doubt(flow) > doubt(*unsure)) unsure = &flow;
    }
    if (slack > 0 || !unsure) continue;
    if (teeth.size() % 2 == 0) {
      slack += 1 - 2 * doubt(*unsure);
      if (!std::erase(teeth, unsure)) teeth.push_back(unsure);
    }
    if (slack > -kLeastViolation || teeth.size() < 3 || teeth.size() > 63) continue;
    std::vector<uint64_t> sets(groups.cities);
    for (const int name : groups.names) sets[name] = handle_of[name] == handle;
    for (size_t i = 0; i < teeth.size(); ++i)
      sets[teeth[i]->a] |= uint64_t{2} << i, sets[teeth[i]->b] |= uint64_t{2} << i;
    groups.add_cut(
        cuts, [&](int name) { return sets[name]; }, teeth.size() + 1, 3 * teeth.size() + 1);
  }
}

}  // namespace

// Stoer and Wagner's minimum cut, after shrinking whole edges, which loses no violated set.
std::vector<Cut> violated_subtours(int cities, std::span<const Flow> flows) {
  std::vector<Cut> cuts;
  Groups groups(cities, flows);
  const auto merge = [&](int a, int b) {
    const double before = std::min({2.0, groups.degree[a], groups.degree[b]});
    groups.merge(a, b);
    if (groups.degree[a] < before - 100 * kTiny)
      groups.add_cut(cuts, [&](int name) { return name == a; }, 1, 2);
  };
  groups.merge_whole_edges([](int, int) { return true; }, merge);
  if (!cuts.empty()) return cuts;
  std::vector<std::pair<double, int>> waiting;
  while (groups.names.size() > 2) {
    for (const int name : groups.names) waiting.emplace_back(0, name);
    int before = -1, last = -1;
    while (!waiting.empty()) {
      std::iter_swap(std::ranges::max_element(waiting), waiting.end() - 1);
      before = last, last = waiting.back().second;
      waiting.pop_back();
      for (auto& [attached, name] : waiting) attached += groups.between(last, name);
    }
    merge(before, last);
  }
  return cuts;
}

// Two groups that a whole edge joins are again entered once, so a blossom among groups is a comb
// among cities. The first merges lose no comb; the later ones are guesses.
std::vector<Cut> violated_combs(int cities, std::span<const Flow> flows, Random& random) {
  std::vector<Cut> cuts;
  Groups groups(cities, flows);
  const auto merge = [&](int a, int b) { groups.merge(a, b); };
  const auto safe = [&](int a, int b) {
    return std::ranges::any_of(groups.names, [&](int c) {
      return c != a && c != b && groups.between(a, c) + groups.between(b, c) > 1 - kTiny;
    });
  };
  add_blossoms(groups, cuts);
  groups.merge_whole_edges(safe, merge);
  if (cuts.empty()) add_blossoms(groups, cuts);
  for (int round = 0; round < 8 && cuts.empty() && groups.names.size() > 6; ++round) {
    groups.merge_whole_edges([&](int, int) { return random.below(8) == 0; }, merge);
    groups.merge_whole_edges(safe, merge);
    add_blossoms(groups, cuts);
  }
  return cuts;
}

}  // namespace feedline::tsp
