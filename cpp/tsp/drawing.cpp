// Generated datasets depend on every step here.
#include "drawing.h"

#include <stdexcept>

#include "logarithm.h"
#include "random.h"
#include "solve.h"

namespace feedline::tsp {
namespace {

struct Point {
  double x, y;
};

Point anywhere(Random& random) { return {random.unit(), random.unit()}; }

// Normal around `centre`, by the polar method. A point outside the square is drawn again.
Point around(Point centre, double deviation, Random& random) {
  for (;;) {
    const Point unit = anywhere(random);
    const double u = 2 * unit.x - 1, v = 2 * unit.y - 1, square = u * u + v * v;
    if (square >= 1 || square == 0) continue;
    const double stretch = deviation * std::sqrt(-2 * logarithm(square) / square);
    const Point point{centre.x + u * stretch, centre.y + v * stretch};
    if (point.x >= 0 && point.x <= 1 && point.y >= 0 && point.y <= 1) return point;
  }
}

void add_cities(int cities, Distribution distribution, Random& random, std::vector<float>& xy) {
  const auto add = [&](Point point) { xy.push_back(point.x), xy.push_back(point.y); };
  if (distribution == Distribution::kUniform) {
    for (int i = 0; i < cities; ++i) add(anywhere(random));
  } else if (distribution == Distribution::kGaussian) {
    for (int i = 0; i < cities; ++i) add(around({0.5, 0.5}, 1.0 / 6, random));
  } else {
    std::vector<Point> centres(std::max(3, cities / 100));
    for (Point& centre : centres) centre = anywhere(random);
    const double deviation = std::min(0.07, 1 / std::sqrt(double(cities)));
    for (int i = 0; i < cities; ++i)
      add(around(centres[random.below(centres.size())], deviation, random));
  }
}

}  // namespace

Drawn draw(uint64_t key, std::span<const int64_t> numbers, int fewest, int most,
           Distribution distribution) {
  if (fewest < 1 || fewest > most || most > kMostCities) throw std::invalid_argument("wrong sizes");
  Drawn drawn;
  drawn.xy.reserve(numbers.size() * (fewest + most));
  for (const int64_t number : numbers) {
    Random random(derive(key, number));
    const int cities = fewest + random.below(most - fewest + 1);
    add_cities(cities, distribution, random, drawn.xy);
    drawn.offsets.push_back(drawn.offsets.back() + cities);
  }
  return drawn;
}

}  // namespace feedline::tsp
