#include "views/k_core.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace feedline {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

}  // namespace

Peeling::Peeling(std::vector<Side> sides, std::span<bool> kept)
    : sides_(std::move(sides)), kept_(kept) {
  for (const Side& side : sides_) {
    uint32_t largest = 0;
    for (const uint32_t group : side.groups) largest = std::max(largest, group);
    require(side.groups.size() == kept.size() && largest < side.left.size(),
            "one group a row, and one count a group, are needed");
  }
}

template <class Report>
void Peeling::drop(size_t row, Report became_small) {
  kept_[row] = false;
  for (size_t s = 0; s < sides_.size(); ++s) {
    const uint32_t group = sides_[s].groups[row];
    if (sides_[s].left[group]-- == sides_[s].least) became_small(s, group);
  }
}

bool Peeling::sweep() {
  bool dropped = false;
  for (const auto [groups, left, least] : sides_) {
    if (std::ranges::none_of(left, [most = least - 1](int64_t n) { return n && n <= most; }))
      continue;
    dropped = true;
    for (size_t row = 0; row < groups.size(); ++row) {
      if (left[groups[row]] < least && kept_[row]) drop(row, [](size_t, uint32_t) {});
    }
  }
  return dropped;
}

template <class Row>
void Peeling::finish(const std::vector<std::span<const int64_t>>& starts,
                     const std::vector<std::span<const Row>>& rows) {
  require(starts.size() == sides_.size() && rows.size() == sides_.size(), "one index a side");
  std::vector<std::pair<size_t, size_t>> small;
  for (size_t s = 0; s < sides_.size(); ++s) {
    require(starts[s].size() > sides_[s].left.size(), "an index lacks groups");
    for (size_t group = 0; group < sides_[s].left.size(); ++group) {
      if (sides_[s].left[group] < sides_[s].least) small.emplace_back(s, group);
    }
  }
  while (!small.empty()) {
    const auto [s, group] = small.back();
    small.pop_back();
    for (size_t at = starts[s][group]; std::cmp_less(at, starts[s][group + 1]); ++at) {
      require(at < rows[s].size() && std::cmp_less(rows[s][at], kept_.size()), "no such row");
      const size_t row = rows[s][at];
      if (kept_[row]) drop(row, [&](size_t side, uint32_t g) { small.emplace_back(side, g); });
    }
  }
}

template void Peeling::finish(const std::vector<std::span<const int64_t>>&,
                              const std::vector<std::span<const uint32_t>>&);
template void Peeling::finish(const std::vector<std::span<const int64_t>>&,
                              const std::vector<std::span<const int64_t>>&);

}  // namespace feedline
