#include "sampling/negatives.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <vector>

#include "prefetch.h"
#include "random.h"

namespace feedline {
namespace {

// Several draws are searched for side by side, so that their waits for memory overlap.
constexpr size_t kLanes = 4;
using Lanes = std::array<int64_t, kLanes>;

// For each limit, how many of the first `size` rising numbers `at(i)` are at most that. No branch
// depends on them, since random draws would mispredict each.
template <class At>
Lanes count_up_to(int64_t size, const Lanes& limits, At at) {
  Lanes counts{};
  for (; size > 0; size = size == 1 ? 0 : size - size / 2) {
    const int64_t half = size / 2, step = std::max<int64_t>(half, 1);
    for (size_t i = 0; i < kLanes; ++i) {
      counts[i] += step & -int64_t{at(counts[i] + half) <= limits[i]};
    }
  }
  return counts;
}

bool all_weigh_one(std::span<const int64_t> edges) { return edges.back() == std::ssize(edges) - 1; }

// A value, and the stretch of a line that it covers.
struct Stretch {
  int64_t value, start, weight;
};

// The line of the values that one group has not seen.
class Unseen {
 public:
  Unseen(const Population& population, int64_t group)
      : edges_(population.edges), even_(all_weigh_one(edges_)) {
    if (group < 0) return;
    const int64_t first = population.offsets[group], size = population.offsets[group + 1] - first;
    holes_ = population.seen.subspan(first, size);
    if (!even_) free_before_ = population.free_before.subspan(first, size);
  }

  int64_t length() const { return edges_.back() - weight_of_first(holes_.size()); }

  std::array<Stretch, kLanes> at(Lanes points) const {
    std::array<Stretch, kLanes> found;
    if (even_) {
      const Lanes passed =
          count_up_to(holes_.size(), points, [&](int64_t i) { return holes_[i] - i; });
      for (size_t i = 0; i < kLanes; ++i) found[i] = {points[i] + passed[i], points[i], 1};
      return found;
    }
    Lanes skipped = count_up_to(holes_.size(), points, [&](int64_t i) { return free_before_[i]; });
    for (size_t i = 0; i < kLanes; ++i) points[i] += skipped[i] = weight_of_first(skipped[i]);
    const Lanes ends = count_up_to(edges_.size(), points, [&](int64_t i) { return edges_[i]; });
    for (size_t i = 0; i < kLanes; ++i) {
      const int64_t start = edges_[ends[i] - 1];
      found[i] = {ends[i] - 1, start - skipped[i], edges_[ends[i]] - start};
    }
    return found;
  }

  // Asks memory for the holes that the first four steps of any search can meet.
  void prefetch() const {
    for (size_t part = 0; part < 16; ++part) {
      const size_t hole = holes_.size() * part / 16;
      even_ ? __builtin_prefetch(holes_.data() + hole)
            : __builtin_prefetch(free_before_.data() + hole);
    }
  }

 private:
  int64_t weight_of_first(size_t holes) const {
    if (even_ || holes == 0) return holes;
    return edges_[holes_[holes - 1] + size_t{1}] - free_before_[holes - 1];
  }

  std::span<const int64_t> edges_;
  bool even_;
  std::span<const uint32_t> holes_;
  std::span<const int64_t> free_before_;
};

// The further holes of one entry: its own value, and with `distinct` what it has drawn. They are
// cut out of the line only once a draw falls into one, which is rare while many values are left.
class Forbidden {
 public:
  void clear() {
    marked_.clear();
    cut_.clear();
    weight_through_.clear();
  }

  void mark(Stretch stretch) { marked_.push_back(stretch); }

  bool is_marked(int64_t value) const {
    return std::ranges::find(marked_, value, &Stretch::value) != marked_.end();
  }

  void cut_marked() {
    std::ranges::sort(marked_, {}, &Stretch::start);
    const auto added = cut_.insert(cut_.end(), marked_.begin(), marked_.end());
    std::ranges::inplace_merge(cut_, added, {}, &Stretch::start);
    marked_.clear();
    weight_through_.clear();
    for (const Stretch& hole : cut_) weight_through_.push_back(cut_weight() + hole.weight);
  }

  int64_t cut_weight() const { return weight_through_.empty() ? 0 : weight_through_.back(); }

  // From points on the line without the cut holes to those on the line with them.
  Lanes widen(Lanes points) const {
    if (cut_.empty()) return points;
    const Lanes passed = count_up_to(cut_.size(), points, [&](int64_t i) {
      return cut_[i].start + cut_[i].weight - weight_through_[i];
    });
    for (size_t i = 0; i < kLanes; ++i) points[i] += passed[i] ? weight_through_[passed[i] - 1] : 0;
    return points;
  }

 private:
  std::vector<Stretch> marked_, cut_;
  std::vector<int64_t> weight_through_;
};

// Fills `out` with values other than `own_value`. Each draw that misses cuts out what it hit, so a
// value takes three draws at most.
bool draw_for_entry(const Unseen& unseen, int64_t own_value, Random random, bool distinct,
                    Forbidden& forbidden, std::span<int64_t> out) {
  forbidden.clear();
  const int64_t length = unseen.length();
  for (size_t done = 0; done < out.size();) {
    const int64_t left = length - forbidden.cut_weight();
    if (left == 0) return false;
    Lanes points;
    Random ahead = random;
    for (int64_t& point : points) point = ahead.below(left);
    for (const Stretch& drawn : unseen.at(forbidden.widen(points))) {
      random.bits();
      const bool own = drawn.value == own_value;
      if (own || (distinct && forbidden.is_marked(drawn.value))) {
        if (own) forbidden.mark(drawn);
        forbidden.cut_marked();
        break;  // The other lanes were drawn on the longer line.
      }
      if (distinct) forbidden.mark(drawn);
      out[done] = drawn.value;
      if (++done == out.size()) break;
    }
  }
  return true;
}

void require(bool condition) {
  if (!condition) throw std::invalid_argument("the arrays do not fit each other");
}

bool all_within(std::span<const int64_t> numbers, int64_t least, int64_t end) {
  return std::ranges::all_of(numbers, [&](int64_t n) { return n >= least && n < end; });
}

}  // namespace

void place_seen(std::span<const int64_t> groups, std::span<const int64_t> values,
                std::span<int64_t> next, std::span<uint32_t> seen) {
  require(groups.size() == values.size() && all_within(groups, 0, next.size()));
  for (size_t i = 0; i < groups.size(); ++i) {
    const size_t place = next[groups[i]]++;
    require(place < seen.size());
    seen[place] = values[i];
  }
}

void sort_seen(std::span<int64_t> offsets, std::span<uint32_t> seen) {
  require(std::ranges::is_sorted(offsets) && all_within(offsets, 0, seen.size() + 1));
  auto first = seen.begin(), kept = first;
  for (size_t group = 1; group < offsets.size(); ++group) {
    const auto end = seen.begin() + offsets[group];
    std::sort(first, end);
    for (int64_t last = -1; first != end; last = *first++) {
      if (*first != last) *kept++ = *first;
    }
    offsets[group] = kept - seen.begin();
  }
}

void weigh_seen(std::span<const int64_t> offsets, std::span<const uint32_t> seen,
                std::span<const int64_t> edges, std::span<int64_t> free_before) {
  require(free_before.size() == seen.size() && all_within(offsets, 0, seen.size() + 1));
  for (size_t group = 1; group < offsets.size(); ++group) {
    for (int64_t i = offsets[group - 1], removed = 0; i < offsets[group]; ++i) {
      require(seen[i] + size_t{1} < edges.size());
      free_before[i] = edges[seen[i]] - removed;
      removed += edges[seen[i] + size_t{1}] - edges[seen[i]];
    }
  }
}

int64_t draw_negatives(const Population& population, const Positives& positives, uint64_t key,
                       bool distinct, std::span<int64_t> out) {
  const auto& [ids, groups, places, within] = positives;
  const size_t entries = ids.size();
  require(population.edges.size() == population.ids.size() + 1);
  require(groups.size() == entries && places.size() == entries);
  require(within.empty() || within.size() == entries);
  require(all_within(groups, -1, std::ssize(population.offsets) - 1));
  constexpr size_t kAhead = 4;
  const size_t count = entries ? out.size() / entries : 0;
  Forbidden forbidden;
  const auto draw = [&](size_t i, int64_t own_value) {
    const Random random(derive(derive(key, places[i]), within.empty() ? 0 : within[i]));
    return draw_for_entry(Unseen(population, groups[i]), own_value, random, distinct, forbidden,
                          out.subspan(i * count, count));
  };
  // Ids are looked up in a loop of their own, where the waits for them overlap. The few entries
  // that turn out to have drawn their own id then draw again.
  size_t served = 0;
  for (; served < entries; ++served) {
    if (served + 2 * kAhead < entries) {
      prefetch(population.offsets, groups[served + 2 * kAhead] + 1);
    }
    if (served + kAhead < entries) Unseen(population, groups[served + kAhead]).prefetch();
    if (!draw(served, -1)) break;
  }
  const auto id_of = [&](int64_t value) { return population.ids[value]; };
  for (size_t i = 0; i < served; ++i) {
    const auto drawn = out.subspan(i * count, count);
    const auto own = std::ranges::find(drawn, ids[i], id_of);
    if (own != drawn.end() && !draw(i, *own)) return i;
    std::ranges::transform(drawn, drawn.begin(), id_of);
  }
  return served < entries ? static_cast<int64_t>(served) : -1;
}

}  // namespace feedline
