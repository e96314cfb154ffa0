#include "packing/bin.h"

#include <algorithm>
#include <limits>
#include <tuple>

namespace feedline {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kTurns[6][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};

Sides plus(const Sides& a, const Sides& b) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2]}; }
Sides larger(const Sides& a, const Sides& b) {
  return {std::max(a[0], b[0]), std::max(a[1], b[1]), std::max(a[2], b[2])};
}

// Without short circuits: these are coin flips to a branch predictor.
bool below(const Sides& a, const Sides& b) {
  return int{a[0] < b[0]} & int{a[1] < b[1]} & int{a[2] < b[2]};
}
bool within(const Sides& a, const Sides& b) {
  return int{a[0] <= b[0]} & int{a[1] <= b[1]} & int{a[2] <= b[2]};
}

auto height_order(const Placement& p) {
  return std::tie(p.corner[2], p.corner[1], p.corner[0], p.size[2], p.size[1]);
}

}  // namespace

void Bin::start(std::span<const Sides> items) {
  spaces_.assign(1, {{0, 0, 0}, {kInfinity, kInfinity, kInfinity}});
  extent_ = {};
  cube_ = 0;
  thinnest_ = kInfinity;
  for (const Sides& item : items) {
    cube_ += std::ranges::max(item);
    thinnest_ = std::min(thinnest_, std::ranges::min(item));
  }
}

Placement Bin::best_place(const Sides& item) const {
  Placement best{};
  double least_area = kInfinity, least_gap = kInfinity;
  for (const Space& space : spaces_) {
    for (const auto& turn : kTurns) {
      const Sides size{item[turn[0]], item[turn[1]], item[turn[2]]};
      const Sides far = plus(space.low, size), bin = larger(extent_, far);
      const double area = area_of(bin);
      if (int{area > least_area} | int{!within(far, space.high)}) continue;
      double gap = kInfinity;
      for (int axis = 0; axis < 3; ++axis) {
        gap = std::min(gap, std::min(space.high[axis], cube_) - far[axis]);
      }
      const Placement place{space.low, size, bin};
      if (area < least_area || gap < least_gap ||
          (gap == least_gap && height_order(place) < height_order(best))) {
        best = place;
        least_area = area;
        least_gap = gap;
      }
    }
  }
  return best;
}

void Bin::put(const Placement& place) {
  const Sides low = place.corner, high = plus(low, place.size);
  extent_ = place.bin;
  size_t kept = 0;
  for (const Space space : spaces_) {
    const bool cut = int{below(space.low, high)} & int{below(low, space.high)};
    if (!cut) spaces_[kept++] = space;
    for (int axis = 0; axis < 3; ++axis) {
      if (cut) {  // a piece too thin for every item is of no use
        if (space.low[axis] + thinnest_ <= low[axis]) {
          pieces_[axis].emplace_back(space).high[axis] = low[axis];
        }
        if (high[axis] + thinnest_ <= space.high[axis]) {
          pieces_[axis + 3].emplace_back(space).low[axis] = high[axis];
        }
      } else {
        if (space.high[axis] == low[axis]) neighbours_[axis].push_back(space);
        if (space.low[axis] == high[axis]) neighbours_[axis + 3].push_back(space);
      }
    }
  }
  spaces_.resize(kept);
  // A piece touches one face of the item, so whatever contains it ends at that face too.
  for (int face = 0; face < 6; ++face) {
    keep_maximal(pieces_[face], neighbours_[face]);
    pieces_[face].clear();
    neighbours_[face].clear();
  }
}

void Bin::keep_maximal(const std::vector<Space>& pieces, const std::vector<Space>& neighbours) {
  for (const Space& piece : pieces) {
    const auto contains = [&](const Space& other) {
      return int{within(other.low, piece.low)} & int{within(piece.high, other.high)};
    };
    if (std::ranges::count_if(pieces, contains) == 1 &&
        std::ranges::none_of(neighbours, contains)) {
      spaces_.push_back(piece);
    }
  }
}

}  // namespace feedline
