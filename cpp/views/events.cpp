#include "views/events.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "prefetch.h"

namespace feedline {
namespace {

constexpr size_t kRowsAhead = 48;
// From a hint, this many events are compared at once, and the next so many are walked.
constexpr int64_t kNear = 4, kWalk = 32;
// This many searches go side by side, so that their waits for memory overlap.
constexpr size_t kLanes = 16;

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

void require_known(std::span<const uint32_t> groups, size_t count) {
  uint32_t largest = 0;
  for (const uint32_t group : groups) largest = std::max(largest, group);
  require(groups.empty() || largest < count, "no such group");
}

// The first place from `first` to `end` whose tick is not below `tick`, if it is at `hint` or soon
// after. Otherwise -1.
int64_t near_hint(std::span<const int64_t> ticks, int64_t first, int64_t end, int64_t hint,
                  int64_t tick) {
  if (hint < std::max<int64_t>(first, 1) || hint > end || hint + kNear > std::ssize(ticks))
    return -1;
  if ((hint > first) & (ticks[hint - 1] >= tick)) return -1;
  unsigned below = 0;  // These may reach into the next group, which is cut off afterwards.
  for (int64_t i = 0; i < kNear; ++i) below |= unsigned{ticks[hint + i] < tick} << i;
  int64_t place = std::min(hint + std::countr_one(below), end);
  if (place < hint + kNear) [[likely]] {
    return place;
  }
  if (hint + kWalk < end && ticks[hint + kWalk] < tick) return -1;
  while (place < end && ticks[place] < tick) ++place;
  return place;
}

// Binary searches that wait to be made together.
class Searches {
 public:
  Searches(std::span<const int64_t> ticks, std::span<int64_t> hints, std::span<int64_t> places)
      : ticks_(ticks), hints_(hints), places_(places) {}

  void add(size_t row, uint32_t group, int64_t first, int64_t end, int64_t wanted) {
    lanes_[used_++] = {row, group, first, end - first, wanted};
    if (used_ == kLanes) finish();
  }

  void finish() {
    const std::span lanes(lanes_, std::exchange(used_, 0));
    for (int64_t longest = 2; longest > 1;) {
      longest = 0;
      for (Lane& lane : lanes) {
        const int64_t half = lane.count / 2;
        lane.first += half & -int64_t{ticks_[lane.first + half] < lane.wanted};
        lane.count -= half;
        prefetch(ticks_, lane.first + lane.count / 2);
        longest = std::max(longest, lane.count);
      }
    }
    for (const Lane& lane : lanes) {
      places_[lane.row] = lane.first + (ticks_[lane.first] < lane.wanted);
      if (!hints_.empty()) hints_[lane.group] = places_[lane.row];
    }
  }

 private:
  struct Lane {
    size_t row;
    uint32_t group;
    int64_t first, count, wanted;  // `count` is at least 1
  };

  std::span<const int64_t> ticks_;
  std::span<int64_t> hints_, places_;
  Lane lanes_[kLanes];
  size_t used_ = 0;
};

}  // namespace

void count_groups(std::span<const uint32_t> groups, std::span<const bool> enters,
                  std::span<int64_t> counts) {
  require(enters.empty() || enters.size() == groups.size(), "one flag a row is needed");
  require_known(groups, counts.size());
  for (size_t row = 0; row < groups.size(); ++row) {
    counts[groups[row]] += enters.empty() || enters[row];
  }
}

template <class Row>
void place_events(std::span<const uint32_t> groups, std::span<const bool> enters,
                  std::span<const int64_t> times, int64_t first_row, std::span<int64_t> next,
                  std::span<Row> rows, std::span<int64_t> ticks) {
  require(enters.empty() || enters.size() == groups.size(), "one flag a row is needed");
  const bool timed = !times.empty();
  require(!timed || (times.size() == groups.size() && ticks.size() == rows.size()),
          "one time a row is needed");
  require_known(groups, next.size());
  for (size_t row = 0; row < groups.size(); ++row) {
    if (row + kRowsAhead < groups.size()) {
      const int64_t soon = next[groups[row + kRowsAhead]];
      prefetch(rows, soon);
      if (timed) prefetch(ticks, soon);
    }
    if (!enters.empty() && !enters[row]) continue;
    const size_t place = next[groups[row]]++;
    require(place < rows.size(), "a group has more rows than were counted");
    rows[place] = static_cast<Row>(first_row + row);
    if (timed) ticks[place] = times[row];
  }
}

template <class Row>
void sort_events(std::span<const int64_t> starts, std::span<Row> rows, std::span<int64_t> ticks) {
  require(rows.size() == ticks.size(), "one tick a row is needed");
  std::vector<std::pair<int64_t, Row>> events;
  for (size_t group = 0; group + 1 < starts.size(); ++group) {
    const size_t first = starts[group], end = starts[group + 1];
    require(first <= end && end <= rows.size(), "a group lies outside the index");
    if (std::is_sorted(ticks.begin() + first, ticks.begin() + end)) continue;
    events.resize(end - first);
    for (size_t at = first; at < end; ++at) events[at - first] = {ticks[at], rows[at]};
    std::ranges::sort(events);
    for (size_t at = first; at < end; ++at) std::tie(ticks[at], rows[at]) = events[at - first];
  }
}

template <class Row>
void count_histories(std::span<const uint32_t> groups, std::span<const bool> enters,
                     std::span<const int64_t> times, int64_t length, std::span<int64_t> counters,
                     std::span<Row> spans) {
  enum : size_t { kFirst, kNext, kLatestTime, kEndAtThatTime, kCounters };
  require(enters.empty() || enters.size() == groups.size(), "one flag a row is needed");
  require(times.size() == groups.size() && spans.size() == 2 * groups.size(),
          "one time and one span a row are needed");
  require_known(groups, counters.size() / kCounters);
  for (size_t row = 0; row < groups.size(); ++row) {
    if (row + kRowsAhead < groups.size()) prefetch(counters, kCounters * groups[row + kRowsAhead]);
    int64_t* const own = &counters[kCounters * groups[row]];
    const bool is_tie = std::exchange(own[kLatestTime], times[row]) == times[row];
    const int64_t end = own[kEndAtThatTime] = own[is_tie ? kEndAtThatTime : kNext];
    own[kNext] += enters.empty() || enters[row];
    spans[2 * row] = static_cast<Row>(std::max(own[kFirst], end - length));
    spans[2 * row + 1] = static_cast<Row>(end);
  }
}

template <class Row>
void drop_repeats(std::span<const int64_t> starts, std::span<const Row> rows,
                  std::span<const uint32_t> values, size_t distinct, bool adjacent,
                  std::span<bool> kept) {
  require(values.size() == kept.size(), "one value a row is needed");
  std::vector<uint32_t> seen_in(adjacent ? 0 : distinct);  // the last group, counted from 1
  for (size_t group = 1; group < starts.size(); ++group) {
    const size_t first = starts[group - 1], end = starts[group];
    require(first <= end && end <= rows.size(), "a group lies outside the index");
    size_t before = distinct;
    for (size_t at = first; at < end; ++at) {
      if (at + kRowsAhead < rows.size()) prefetch(values, rows[at + kRowsAhead]);
      const size_t row = rows[at];
      require(row < values.size() && values[row] < distinct, "no such row or value");
      const bool repeats = adjacent ? std::exchange(before, values[row]) == values[row]
                                    : std::exchange(seen_in[values[row]], group) == group;
      if (repeats) kept[row] = false;
    }
  }
}

template void count_histories(std::span<const uint32_t>, std::span<const bool>,
                              std::span<const int64_t>, int64_t, std::span<int64_t>,
                              std::span<uint32_t>);
template void count_histories(std::span<const uint32_t>, std::span<const bool>,
                              std::span<const int64_t>, int64_t, std::span<int64_t>,
                              std::span<int64_t>);
template void drop_repeats(std::span<const int64_t>, std::span<const uint32_t>,
                           std::span<const uint32_t>, size_t, bool, std::span<bool>);
template void drop_repeats(std::span<const int64_t>, std::span<const int64_t>,
                           std::span<const uint32_t>, size_t, bool, std::span<bool>);
template void place_events(std::span<const uint32_t>, std::span<const bool>,
                           std::span<const int64_t>, int64_t, std::span<int64_t>,
                           std::span<uint32_t>, std::span<int64_t>);
template void place_events(std::span<const uint32_t>, std::span<const bool>,
                           std::span<const int64_t>, int64_t, std::span<int64_t>,
                           std::span<int64_t>, std::span<int64_t>);
template void sort_events(std::span<const int64_t>, std::span<uint32_t>, std::span<int64_t>);
template void sort_events(std::span<const int64_t>, std::span<int64_t>, std::span<int64_t>);

void find_events(std::span<const int64_t> starts, std::span<const int64_t> ticks,
                 std::span<const uint32_t> groups, std::span<const int64_t> wanted,
                 std::span<int64_t> hints, std::span<int64_t> places) {
  require(wanted.size() == groups.size() && places.size() == groups.size(),
          "one time and one place a row are needed");
  require(!starts.empty() && (hints.empty() || hints.size() == starts.size()),
          "one hint a group is needed");
  require_known(groups, starts.size() - 1);
  Searches searches(ticks, hints, places);
  const int64_t events = std::ssize(ticks);
  for (size_t row = 0; row < groups.size(); ++row) {
    const uint32_t group = groups[row];
    const int64_t first = starts[group], end = starts[group + size_t{1}], tick = wanted[row];
    require(0 <= first && first <= end && end <= events, "a group lies outside the index");
    if (!hints.empty()) {
      if (row + 2 * kRowsAhead < groups.size()) {
        prefetch(starts, groups[row + 2 * kRowsAhead]);
        prefetch(hints, groups[row + 2 * kRowsAhead]);
        const int64_t soon = hints[groups[row + kRowsAhead]];
        prefetch(ticks, soon - 1);
        prefetch(ticks, soon + kNear - 1);
      }
      const int64_t place = near_hint(ticks, first, end, hints[group], tick);
      if (place >= 0) [[likely]] {
        places[row] = hints[group] = place;
        continue;
      }
    }
    if (first == end) {
      places[row] = first;
    } else {
      searches.add(row, group, first, end, tick);
    }
  }
  searches.finish();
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

}  // namespace feedline
