#include "metrics/ranks.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <tuple>
#include <vector>

namespace feedline {
namespace {

// Up to this many true items, a pass over the row for each is faster than a search for each score.
constexpr int64_t kMostPasses = 24;
constexpr size_t kBlock = 1 << 20;

void check(const ScoredItems& lists, size_t rows) {
  const auto& offsets = lists.offsets;
  if (offsets.size() != rows + 1 || !std::ranges::is_sorted(offsets) || offsets[0] < 0 ||
      offsets[rows] > std::ssize(lists.items) || lists.items.size() != lists.scores.size()) {
    throw std::invalid_argument("the lists do not fit their rows");
  }
}

// How many of `row` are at least `limit`, or -1 if one is NaN. Narrow counters vectorise.
template <class Score>
int64_t count_in_one_pass(std::span<const Score> row, Score limit) {
  int64_t at_least = 0, comparable = 0;
  for (size_t first = 0; first < row.size(); first += kBlock) {
    int32_t above = 0, below = 0;
    for (const Score score : row.subspan(first, std::min(kBlock, row.size() - first))) {
      above += score >= limit;
      below += score < limit;
    }
    at_least += above;
    comparable += above + below;
  }
  return comparable == std::ssize(row) ? at_least : -1;
}

template <class Score>
void count_by_search(std::span<const Score> row, std::span<const double> limits,
                     std::span<int64_t> counts) {
  std::vector<double> rising(limits.begin(), limits.end());
  std::ranges::sort(rising);
  std::vector<int64_t> reaching(rising.size() + 1);  // by how many limits a score reaches
  for (const double score : row)
    ++reaching[std::ranges::upper_bound(rising, score) - rising.begin()];
  std::partial_sum(reaching.rbegin(), reaching.rend(), reaching.rbegin());
  for (size_t i = 0; i < limits.size(); ++i) {
    counts[i] = reaching[std::ranges::upper_bound(rising, limits[i]) - rising.begin()];
  }
}

}  // namespace

template <class Score>
int64_t count_at_least(std::span<const Score> scores, size_t width, const ScoredItems& own,
                       std::span<int64_t> counts) {
  const size_t rows = width ? scores.size() / width : 0;
  check(own, rows);
  if (counts.size() != own.items.size()) throw std::invalid_argument("one count an item is needed");
  for (size_t r = 0; r < rows; ++r) {
    const auto row = scores.subspan(r * width, width);
    const int64_t first = own.offsets[r], size = own.offsets[r + 1] - first;
    for (int64_t at = first; at < first + (size > kMostPasses ? 1 : size); ++at) {
      counts[at] = count_in_one_pass(row, static_cast<Score>(own.scores[at]));
      if (counts[at] < 0) return r;
    }
    if (size > kMostPasses) {
      count_by_search(row, own.scores.subspan(first, size), counts.subspan(first, size));
    }
  }
  return -1;
}

template int64_t count_at_least(std::span<const float>, size_t, const ScoredItems&,
                                std::span<int64_t>);
template int64_t count_at_least(std::span<const double>, size_t, const ScoredItems&,
                                std::span<int64_t>);

void settle_ranks(const ScoredItems& own, const ScoredItems& excluded, std::span<int64_t> counts) {
  const size_t rows = own.offsets.size() - 1;
  check(own, rows);
  check(excluded, rows);
  if (counts.size() != own.items.size()) throw std::invalid_argument("one count an item is needed");
  // Falling scores; within a tie, each item's true entries before its excluded ones.
  struct Entry {
    double negated_score;
    int64_t item, true_at;  // `true_at` is -1 for an excluded item
    auto key() const { return std::tuple(negated_score, item, -true_at); }
  };
  std::vector<Entry> entries;
  for (size_t r = 0; r < rows; ++r) {
    if (own.offsets[r] == own.offsets[r + 1]) continue;
    entries.clear();
    double highest = -own.scores[own.offsets[r]];
    for (int64_t at = own.offsets[r]; at < own.offsets[r + 1]; ++at) {
      entries.push_back({-own.scores[at], own.items[at], at});
      highest = std::max(highest, -own.scores[at]);
    }
    for (int64_t at = excluded.offsets[r]; at < excluded.offsets[r + 1]; ++at) {
      if (-excluded.scores[at] <= highest) {
        entries.push_back({-excluded.scores[at], excluded.items[at], -1});
      }
    }
    std::ranges::sort(entries, {}, &Entry::key);
    const auto is_new = [&](size_t i) { return !i || entries[i].item != entries[i - 1].item; };
    int64_t left_out = 0;
    for (size_t first = 0, end = 0; first < entries.size(); first = end) {
      int64_t tied = 0;  // the true items of this score that have yet to get their rank
      do {
        (entries[end].true_at < 0 ? left_out : tied) += is_new(end);
      } while (++end < entries.size() &&
               entries[end].negated_score == entries[first].negated_score);
      for (size_t i = first; i < end; ++i) {
        if (entries[i].true_at < 0) continue;
        tied -= is_new(i);
        counts[entries[i].true_at] -= left_out + tied;
      }
    }
  }
}

}  // namespace feedline
