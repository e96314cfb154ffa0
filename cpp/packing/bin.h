// A bin that grows around its items, and knows the largest empty boxes between them.
#pragma once

#include <array>
#include <span>
#include <vector>

namespace feedline {

using Sides = std::array<double, 3>;

constexpr double area_of(const Sides& s) { return s[0] * s[1] + s[0] * s[2] + s[1] * s[2]; }
constexpr double volume_of(const Sides& s) { return s[0] * s[1] * s[2]; }

struct Placement {
  Sides corner, size;
  Sides bin;  // with the item in it
};

class Bin {
 public:
  // Empties the bin for an order of these items.
  void start(std::span<const Sides> items);

  // The least area; then the tightest fit; then the lowest corner and the flattest turn.
  Placement best_place(const Sides& item) const;
  void put(const Placement& place);

  const Sides& extent() const { return extent_; }

 private:
  struct Space {
    Sides low, high;
  };
  void keep_maximal(const std::vector<Space>& pieces, const std::vector<Space>& neighbours);

  // The starting cube's far walls are infinity here, so that rounding never shuts an item out.
  std::vector<Space> spaces_;
  std::array<std::vector<Space>, 6> pieces_, neighbours_;  // scratch, for each face of an item
  Sides extent_{};
  double cube_ = 0, thinnest_ = 0;
};

}  // namespace feedline
