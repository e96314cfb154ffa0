#include "packing/units.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace feedline {
namespace {

constexpr double kMostUnits = 10'000;
// The ratio of two sides may have been rounded to float32 a few times.
constexpr double kRounding = 3e-7;

bool all_whole(Items items, double scale, double tolerance) {
  return std::ranges::all_of(items, [&](const Sides& item) {
    return std::ranges::all_of(item, [&](double side) {
      return std::abs(side * scale - std::rint(side * scale)) <= side * scale * tolerance;
    });
  });
}

// The sides in the largest unit that makes them whole, or none if they need or have no such unit.
std::vector<Sides> in_whole_units(Items items) {
  if (all_whole(items, 1, 0)) return {};
  double shortest = items[0][0], longest = shortest;
  for (const Sides& item : items) {
    shortest = std::min(shortest, std::ranges::min(item));
    longest = std::max(longest, std::ranges::max(item));
  }
  for (int units = 1; units <= kMostUnits && units * longest / shortest < kMostUnits + 1; ++units) {
    if (const double scale = units / shortest; all_whole(items, scale, kRounding)) {
      std::vector<Sides> whole(items.begin(), items.end());
      for (Sides& item : whole) {
        for (double& side : item) side = std::rint(side * scale);
      }
      return whole;
    }
  }
  return {};
}

Sides turned_like(Sides item, const Sides& turn) {
  std::array<int, 3> axes{0, 1, 2};
  std::ranges::sort(axes, {}, [&](int axis) { return std::pair(turn[axis], axis); });
  std::ranges::sort(item);
  Sides turned;
  for (int rank = 0; rank < 3; ++rank) turned[axes[rank]] = item[rank];
  return turned;
}

// Each item starts where those end that lie before it in `whole`, so rounding makes none overlap.
std::vector<Placement> measured(Items items, const std::vector<Placement>& whole) {
  std::vector<Placement> places(items.size());
  for (size_t i = 0; i < items.size(); ++i) places[i].size = turned_like(items[i], whole[i].size);
  std::vector<size_t> line(items.size());
  std::iota(line.begin(), line.end(), 0);
  for (int axis = 0; axis < 3; ++axis) {
    std::ranges::sort(line, {}, [&](size_t i) { return whole[i].corner[axis]; });
    double extent = 0;
    for (size_t at = 0; at < line.size(); ++at) {
      double& start = places[line[at]].corner[axis];
      for (const size_t other : std::span(line).first(at)) {
        if (whole[other].corner[axis] + whole[other].size[axis] <= whole[line[at]].corner[axis]) {
          start = std::max(start, places[other].corner[axis] + places[other].size[axis]);
        }
      }
      extent = std::max(extent, start + places[line[at]].size[axis]);
    }
    for (Placement& place : places) place.bin[axis] = extent;
  }
  return places;
}

}  // namespace

MeasuredOrder::MeasuredOrder(Items items) : given_(items), whole_(in_whole_units(items)) {}

double MeasuredOrder::area(Bin& bin, std::span<const int64_t> sequence) const {
  return whole_.empty() ? pack(bin, given_, sequence) : area_of(places(bin, sequence)[0].bin);
}

std::vector<Placement> MeasuredOrder::places(Bin& bin, std::span<const int64_t> sequence) const {
  std::vector<Placement> places(given_.size());
  pack(bin, sides(), sequence, places);
  return whole_.empty() ? places : measured(given_, places);
}

}  // namespace feedline
