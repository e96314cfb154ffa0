#include "views/k_core.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace feedline {
namespace {

// Real logs settle within a few sweeps, each far cheaper than listing every group's members.
constexpr int kMostSweeps = 6;

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

// The rows of each group, in the data's order.
struct GroupMembers {
  std::vector<uint32_t> starts;
  std::vector<uint32_t> rows;
};

// Each row's group, as a number from 0, and each group's size.
struct RowGroups {
  explicit RowGroups(std::span<const uint32_t> of_row);
  GroupMembers members() const;

  std::span<const uint32_t> of_row;
  std::vector<uint32_t> sizes;
};

RowGroups::RowGroups(std::span<const uint32_t> groups) : of_row(groups) {
  require(groups.size() <= std::numeric_limits<uint32_t>::max(), "too many rows");
  for (const uint32_t group : groups) {
    if (group >= sizes.size()) sizes.resize(size_t{group} + 1);
    ++sizes[group];
  }
}

GroupMembers RowGroups::members() const {
  GroupMembers members{std::vector<uint32_t>(sizes.size() + 1),
                       std::vector<uint32_t>(of_row.size())};
  // Each group's cursor ends where the next group starts.
  std::exclusive_scan(sizes.begin(), sizes.end(), members.starts.begin() + 1, uint32_t{0});
  for (size_t row = 0; row < of_row.size(); ++row) {
    members.rows[members.starts[size_t{of_row[row]} + 1]++] = row;
  }
  return members;
}

class Peeling {
 public:
  Peeling(const std::vector<std::span<const uint32_t>>& columns, const std::vector<uint32_t>& least,
          std::span<bool> kept)
      : kept_(kept) {
    require(columns.size() == least.size(), "one count a column is needed");
    for (size_t c = 0; c < columns.size(); ++c) {
      require(columns[c].size() == kept.size(), "one group a row is needed");
      const RowGroups groups(columns[c]);
      sides_.push_back({groups, groups.sizes, least[c]});
    }
    std::ranges::fill(kept, true);
  }

  // Drops the rows of the groups that are too small now. Returns whether there were any.
  bool sweep() {
    bool dropped = false;
    for (const Side& side : sides_) {
      if (std::ranges::none_of(side.left, [&](uint32_t n) { return n && n < side.least; }))
        continue;
      dropped = true;
      const uint32_t *groups = side.groups.of_row.data(), *left = side.left.data();
      for (size_t row = 0, rows = kept_.size(); row < rows; ++row) {
        if (left[groups[row]] < side.least && kept_[row]) drop(row, [](size_t, uint32_t) {});
      }
    }
    return dropped;
  }

  // Follows each loss to the groups that it makes too small, in linear time however long the chain.
  void finish() {
    std::vector<GroupMembers> members;
    std::vector<std::pair<size_t, uint32_t>> small;
    for (size_t s = 0; s < sides_.size(); ++s) {
      members.push_back(sides_[s].groups.members());
      for (uint32_t group = 0; group < sides_[s].left.size(); ++group) {
        if (sides_[s].left[group] < sides_[s].least) small.emplace_back(s, group);
      }
    }
    while (!small.empty()) {
      const auto [s, group] = small.back();
      small.pop_back();
      for (size_t at = members[s].starts[group]; at < members[s].starts[group + 1]; ++at) {
        const uint32_t row = members[s].rows[at];
        if (kept_[row]) drop(row, [&](size_t side, uint32_t g) { small.emplace_back(side, g); });
      }
    }
  }

 private:
  struct Side {
    RowGroups groups;
    std::vector<uint32_t> left;
    uint32_t least;
  };

  template <class Report>
  void drop(size_t row, Report became_small) {
    kept_[row] = false;
    for (size_t s = 0; s < sides_.size(); ++s) {
      const uint32_t group = sides_[s].groups.of_row[row];
      if (sides_[s].left[group]-- == sides_[s].least) became_small(s, group);
    }
  }

  std::vector<Side> sides_;
  std::span<bool> kept_;
};

}  // namespace

void k_core(const std::vector<std::span<const uint32_t>>& columns,
            const std::vector<uint32_t>& least, std::span<bool> kept) {
  Peeling peeling(columns, least, kept);
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    if (!peeling.sweep()) return;
  }
  peeling.finish();
}

}  // namespace feedline
