#include "views/logs.h"

#include <algorithm>
#include <cstring>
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

// The rows in a sequence in which the time never falls within a group, and ties keep their order.
class Chronology {
 public:
  Chronology(const RowGroups& groups, std::span<const int64_t> times) {
    require(times.empty() || times.size() == groups.of_row.size(), "one time a row is needed");
    if (times.empty() || first_fall(groups.of_row, times) < 0) return;
    GroupMembers members = groups.members();
    std::vector<std::pair<int64_t, uint32_t>> events;
    for (size_t group = 0; group < groups.sizes.size(); ++group) {
      const auto rows = std::span(members.rows).subspan(members.starts[group], groups.sizes[group]);
      events.resize(rows.size());
      for (size_t i = 0; i < rows.size(); ++i) events[i] = {times[rows[i]], rows[i]};
      if (std::ranges::is_sorted(events)) continue;
      std::ranges::sort(events);
      for (size_t i = 0; i < rows.size(); ++i) rows[i] = events[i].second;
    }
    rows_ = std::move(members.rows);
  }

  size_t operator[](size_t step) const { return rows_.empty() ? step : rows_[step]; }

 private:
  std::vector<uint32_t> rows_;  // empty if the data's order will do
};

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

void k_core(const std::vector<std::span<const uint32_t>>& columns,
            const std::vector<uint32_t>& least, std::span<bool> kept) {
  Peeling peeling(columns, least, kept);
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    if (!peeling.sweep()) return;
  }
  peeling.finish();
}

int64_t first_fall(std::span<const uint32_t> groups, std::span<const int64_t> times) {
  require(times.size() == groups.size(), "one time a row is needed");
  if (std::ranges::is_sorted(times)) return -1;
  std::vector<int64_t> latest(size_t{std::ranges::max(groups)} + 1,
                              std::numeric_limits<int64_t>::min());
  for (size_t row = 0; row < times.size(); ++row) {
    if (times[row] < std::exchange(latest[groups[row]], times[row])) return row;
  }
  return -1;
}

void count_later(std::span<uint32_t> groups, std::span<const int64_t> times, uint32_t held_out) {
  const RowGroups counted(groups);
  const Chronology rows(counted, times);
  std::vector<uint32_t> left = counted.sizes;
  for (uint32_t& count : left) count = count > held_out ? count : 0;
  for (size_t step = 0; step < groups.size(); ++step) {
    const size_t row = rows[step];
    uint32_t& count = left[groups[row]];
    groups[row] = count ? --count : held_out;
  }
}

uint32_t find_histories(std::span<uint32_t> groups, std::span<int64_t> times, bool timed,
                        std::span<const bool> enters, uint32_t length) {
  require(times.size() == groups.size(), "one time a row is needed");
  require(enters.empty() || enters.size() == groups.size(), "one flag a row is needed");
  RowGroups counted(groups);
  const Chronology rows(counted, times.first(timed ? times.size() : 0));
  for (size_t row = 0; row < enters.size(); ++row) counted.sizes[groups[row]] -= !enters[row];

  // A group's part of the line is filled up to `next`, and before `time` up to `earlier`.
  struct Progress {
    int64_t time;
    uint32_t first, earlier, next;
  };
  std::vector<Progress> progress;
  progress.reserve(counted.sizes.size());
  uint32_t total = 0;
  for (const uint32_t size : counted.sizes) {
    progress.push_back({0, total, total, total});
    total += size;
  }

  for (size_t step = 0; step < groups.size(); ++step) {
    const size_t row = rows[step];
    Progress& group = progress[groups[row]];
    const bool tie = timed && std::exchange(group.time, times[row]) == times[row];
    const uint32_t end = group.earlier = tie ? group.earlier : group.next;
    const uint32_t span[] = {end - std::min(length, end - group.first), end};
    std::memcpy(&times[row], span, sizeof span);
    groups[row] = enters.empty() || enters[row] ? group.next++ : total;
  }
  return total;
}

}  // namespace feedline
