#include "graphs/neighbours.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "graphs/tree.h"

namespace feedline {
namespace {

// Up to so many candidates are ordered by counting, which has no branch to mispredict.
constexpr size_t kMostCounted = 128;

using Lanes = int32_t __attribute__((vector_size(16)));

// Cuts an axis at quantiles, so that neither clusters nor outliers fill one slice.
class Slices {
 public:
  void cut(std::span<const City> cities, double City::* axis, size_t count) {
    const size_t sampled = std::min(cities.size(), 8 * count);
    sample_.resize(sampled);
    for (size_t i = 0; i < sampled; ++i) sample_[i] = cities[i * cities.size() / sampled].*axis;
    std::ranges::sort(sample_);
    cuts_.resize(count - 1);
    for (size_t i = 1; i < count; ++i) cuts_[i - 1] = sample_[i * sampled / count];
  }

  size_t of(double place) const { return std::ranges::upper_bound(cuts_, place) - cuts_.begin(); }

  // The first and last slices that may hold something within `reach` of `place`, in slice `own`.
  std::pair<size_t, size_t> around(size_t own, double place, double reach) const {
    size_t first = own, last = own;
    while (first > 0 && place - cuts_[first - 1] <= reach) --first;
    while (last < cuts_.size() && cuts_[last] - place <= reach) ++last;
    return {first, last};
  }

 private:
  std::vector<double> sample_, cuts_;
};

// A grid is several times as quick as a tree, as long as the cities spread over its cells.
class Grid {
 public:
  // Calls `found(city, its k nearest)` for each city. There must be more than k. False if it gives
  // up on the way, because they crowd.
  bool search(std::span<const City> cities, size_t k, auto found) {
    build(cities, k);
    const auto [low, high] = std::ranges::minmax(cities, {}, &City::x);
    const auto [bottom, top] = std::ranges::minmax(cities, {}, &City::y);
    const double least_reach =
        std::max({(high.x - low.x) * 1e-9, (top.y - bottom.y) * 1e-9, 1e-150});
    double reach = least_reach;
    work_ = 0;
    for (size_t row = 0; row < side_; ++row) {
      for (size_t step = 0; step < side_; ++step) {
        // To and fro, so that the last city's reach is a good guess for the next.
        const size_t column = row % 2 ? side_ - 1 - step : step, cell = row * side_ + column;
        for (size_t at = starts_[cell]; at < starts_[cell + 1]; ++at) {
          size_t count;
          while ((count = collect(at, row, column, reach)) < k) reach *= 1.3;
          if (work_ > (200 + 20 * k) * cities.size()) return false;
          const std::span<const Candidate> nearest = ordered(count, k);
          found(numbers_[at], nearest);
          reach = std::max(1.17 * std::sqrt(nearest.back().square), least_reach);
        }
      }
    }
    return true;
  }

 private:
  void build(std::span<const City> cities, size_t k) {
    side_ = std::max<size_t>(std::sqrt(cities.size() / (1 + k / 5.0)), 1);
    columns_.cut(cities, &City::x, side_);
    rows_.cut(cities, &City::y, side_);
    cells_.resize(cities.size());
    starts_.assign(side_ * side_ + 2, 0);
    for (size_t i = 0; i < cities.size(); ++i) {
      cells_[i] = rows_.of(cities[i].y) * side_ + columns_.of(cities[i].x);
      ++starts_[cells_[i] + 2];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    placed_.resize(cities.size());
    numbers_.resize(cities.size());
    for (uint32_t i = 0; i < cities.size(); ++i) {
      const size_t at = starts_[cells_[i] + 1]++;
      placed_[at] = cities[i];
      numbers_[at] = i;
    }
    candidates_.resize(cities.size() + 1);
  }

  // All other cities within `reach` of the one at `own`, in any order.
  size_t collect(size_t own, size_t row, size_t column, double reach) {
    const City centre = placed_[own];
    // A little further, since a square may round down to the limit.
    const auto [first_row, last_row] = rows_.around(row, centre.y, reach * 1.000001);
    const auto [first, last] = columns_.around(column, centre.x, reach * 1.000001);
    const double limit = reach * reach;
    Candidate* out = candidates_.data();
    placed_[own].x = NAN;  // so that the loop needs no test for the city itself
    for (size_t r = first_row; r <= last_row; ++r) {
      const size_t end = starts_[r * side_ + last + 1];
      work_ += 1 + end - starts_[r * side_ + first];
      for (size_t at = starts_[r * side_ + first]; at < end; ++at) {
        const double dx = placed_[at].x - centre.x, dy = placed_[at].y - centre.y;
        const double square = dx * dx + dy * dy;
        *out = {square, numbers_[at]};
        out += square <= limit;
      }
    }
    placed_[own].x = centre.x;
    return out - candidates_.data();
  }

  std::span<const Candidate> ordered(size_t count, size_t k) {
    const auto first = candidates_.begin();
    if (count > kMostCounted) {
      std::nth_element(first, first + k - 1, first + count);
      std::sort(first, first + k);
      return {first, k};
    }
    // The leading bits of the squares put them nearly in order, and the index keeps keys distinct.
    int32_t keys[kMostCounted + 16];
    for (size_t i = 0; i < count; ++i) {
      keys[i] =
          static_cast<int32_t>((std::bit_cast<uint64_t>(candidates_[i].square) >> 39 << 7) | i);
    }
    std::fill_n(keys + count, 16, 0);
    int32_t ranks[kMostCounted + 16];
    for (size_t i = 0; i < count; i += 16) {
      Lanes own[4], below[4] = {};
      std::memcpy(own, keys + i, sizeof own);
      for (size_t j = 0; j < count; ++j) {
        for (size_t part = 0; part < 4; ++part) below[part] -= own[part] > keys[j];
      }
      std::memcpy(ranks + i, below, sizeof below);
    }
    for (size_t i = 0; i < count; ++i) ranked_[ranks[i]] = candidates_[i];
    for (size_t i = 1; i < count; ++i) {
      for (size_t j = i; j > 0 && ranked_[j] < ranked_[j - 1]; --j) {
        std::swap(ranked_[j], ranked_[j - 1]);
      }
    }
    return {ranked_, k};
  }

  size_t side_ = 1, work_ = 0;
  Slices columns_, rows_;
  std::vector<size_t> cells_, starts_;
  std::vector<City> placed_;
  std::vector<uint32_t> numbers_;
  std::vector<Candidate> candidates_;
  Candidate ranked_[kMostCounted];
};

}  // namespace

template <class Real>
void nearest_neighbours(std::span<const City> cities, std::span<const int64_t> offsets,
                        std::span<const int64_t> tours, bool closed, size_t k, Edges<Real> edges) {
  check_cities(cities, offsets);
  const size_t room = edges.from.size();
  require(edges.to.size() == room && edges.length.size() == room &&
              edges.on_tour.size() == (tours.empty() ? 0 : room) &&
              (tours.empty() || tours.size() == cities.size()),
          "the arrays differ in size");
  Grid grid;
  std::vector<City> scaled;
  std::vector<Candidate> found;
  std::vector<uint32_t> next, previous;
  size_t done = 0;
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    const size_t first = offsets[row], count = offsets[row + 1] - first;
    const size_t each = count ? std::min(k, count - 1) : 0;
    if (each == 0) continue;
    require(count * each <= room - done, "there is no room for all edges");
    if (!tours.empty()) {
      const auto tour = tours.subspan(first, count);
      for (const uint64_t city : tour) require(city - 1 < count, "a tour names no city");
      next.resize(count);
      previous.resize(count);
      for (size_t i = 0, last = count - 1; i < count; last = i++) {
        next[tour[last] - 1] = tour[i] - 1;
        previous[tour[i] - 1] = tour[last] - 1;
      }
      if (!closed) next[tour.back() - 1] = previous[tour.front() - 1] = count;
    }
    const double unit = rescale(cities.subspan(first, count), scaled);
    const auto write = [&](size_t city, std::span<const Candidate> nearest) {
      const size_t at = done + city * each;
      std::fill_n(&edges.from[at], each, first + city);
      for (size_t i = 0; i < each; ++i) {
        edges.to[at + i] = first + nearest[i].city;
        edges.length[at + i] = static_cast<Real>(std::sqrt(nearest[i].square) * unit);
      }
      if (tours.empty()) return;
      const uint32_t after = next[city], before = previous[city];
      for (size_t i = 0; i < each; ++i) {
        edges.on_tour[at + i] = (nearest[i].city == after) | (nearest[i].city == before);
      }
    };
    if (!grid.search(scaled, each, write)) {
      const Tree tree(scaled);
      for (size_t city = 0; city < count; ++city)
        tree.nearest(scaled[city], city, each, found), write(city, found);
    }
    done += count * each;
  }
  require(done == room, "there are fewer edges than room");
}

template void nearest_neighbours(std::span<const City>, std::span<const int64_t>,
                                 std::span<const int64_t>, bool, size_t, Edges<float>);
template void nearest_neighbours(std::span<const City>, std::span<const int64_t>,
                                 std::span<const int64_t>, bool, size_t, Edges<double>);

}  // namespace feedline
