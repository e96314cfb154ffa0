#include "cuts.h"

#include <numeric>

namespace feedline::tsp {

Cut::Cut(std::vector<uint64_t> bits_of_cities) : member(std::move(bits_of_cities)), limit(0) {
  uint64_t sets = 0;
  for (const uint64_t bits : member)
    if (bits) limit += std::popcount(bits) + (bits & 1), sets |= bits >> 1;
  limit = (limit - std::popcount(sets)) / 2;
}

// Stoer and Wagner's minimum cut, after shrinking whole edges, which loses no violated set.
// Groups of cities are named after one of them, and `border` is the flow that leaves one.
std::vector<Cut> violated_subtours(int cities, std::span<const Flow> flows, Sets& tight) {
  std::vector<int> names(cities);
  std::iota(names.begin(), names.end(), 0);
  std::vector<int> group_of = names, sizes(cities, 1);
  std::vector<double> matrix(size_t(cities) * cities), border(cities, 2);
  const auto between = [&](int a, int b) -> double& { return matrix[size_t(a) * cities + b]; };
  for (const auto [a, b, amount] : flows) between(a, b) = between(b, a) = amount;
  tight.cities.clear(), tight.sets.clear();

  std::vector<Cut> cuts;
  const auto merge = [&](int kept, int gone) {
    const double before = std::min({2.0, border[kept], border[gone]});
    border[kept] += border[gone] - 2 * between(kept, gone), sizes[kept] += sizes[gone];
    names.erase(std::ranges::find(names, gone));
    for (const int other : names)
      if (between(gone, other) > 0 && other != kept)
        between(other, kept) = between(kept, other) += between(gone, other);
    for (int& group : group_of) group = group == gone ? kept : group;
    if (border[kept] < before - 1e-4) {
      Cut cut = Cut::subtour(cities, [&](int city) { return group_of[city] == kept; });
      if (std::ranges::find(cuts, cut) == cuts.end()) cuts.push_back(std::move(cut));
    } else if (border[kept] < 3 && cuts.empty() && sizes[kept] > 2) {
      const bool small = 2 * sizes[kept] <= cities;
      tight.sets.push_back({int(tight.cities.size()), small ? sizes[kept] : cities - sizes[kept]});
      for (int city = 0; city < cities; ++city)
        if ((group_of[city] == kept) == small) tight.cities.push_back(city);
    }
  };
  for (size_t before = 0; names.size() != before;) {
    before = names.size();
    for (const Flow flow : flows) {
      const int a = group_of[flow.a], b = group_of[flow.b];
      if (a != b && names.size() > 2 && between(a, b) > 1 - 1e-6) merge(a, b);
    }
  }
  if (!cuts.empty()) return cuts;

  std::vector<std::pair<double, int>> waiting;
  while (names.size() > 2) {
    for (const int name : names) waiting.emplace_back(0, name);
    int before = -1, last = -1;
    while (!waiting.empty()) {
      std::iter_swap(std::ranges::max_element(waiting), waiting.end() - 1);
      before = last, last = waiting.back().second;
      waiting.pop_back();
      for (auto& [attached, name] : waiting) attached += between(last, name);
    }
    merge(before, last);
  }
  return cuts;
}

}  // namespace feedline::tsp
