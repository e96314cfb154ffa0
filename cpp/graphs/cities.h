// What the kernels of graphs share: points, and how near they are.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

namespace feedline {

struct City {
  double x, y;
};

inline double square_between(City a, City b) {
  const double dx = a.x - b.x, dy = a.y - b.y;
  return dx * dx + dy * dy;
}

// A city and the square of its distance. Of two equally near, the lower number comes first.
struct Candidate {
  double square;
  uint32_t city;

  bool operator<(const Candidate& other) const {
    return square < other.square || (square == other.square && city < other.city);
  }
};

inline void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

inline void check_cities(std::span<const City> cities, std::span<const int64_t> offsets) {
  require(!offsets.empty() && offsets[0] == 0 && offsets.back() == std::ssize(cities) &&
              std::ranges::is_sorted(offsets) && cities.size() >> 30 == 0,
          "offsets must rise from 0 to the number of cities");
  for (const City& city : cities) require(std::isfinite(city.x + city.y), "a point is not finite");
}

// Copies `cities` in the unit that leaves their squares most room not to vanish, and gives that
// unit. It is a power of two, so nothing is rounded.
inline double rescale(std::span<const City> cities, std::vector<City>& scaled) {
  double largest = 0x1p-500;
  for (const auto [x, y] : cities) largest = std::max(largest, std::max(std::abs(x), std::abs(y)));
  const double factor = std::ldexp(1.0, 500 - std::ilogb(largest));
  scaled.resize(cities.size());
  std::ranges::transform(cities, scaled.begin(),
                         [&](City city) { return City{city.x * factor, city.y * factor}; });
  return 1 / factor;
}

}  // namespace feedline
