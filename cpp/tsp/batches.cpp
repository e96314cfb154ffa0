#include "batches.h"

#include <stdexcept>
#include <utility>

namespace feedline::tsp {
namespace {

template <class T>
std::span<T> row_of(std::span<T> values, std::span<const int64_t> offsets, size_t i, int width) {
  if (i + 1 >= offsets.size() || offsets[i] < 0 || offsets[i] > offsets[i + 1] ||
      offsets[i + 1] > std::ssize(values) / width || offsets[i + 1] - offsets[i] > INT32_MAX / 2)
    throw std::invalid_argument("the offsets do not fit the values");
  return values.subspan(offsets[i] * width, (offsets[i + 1] - offsets[i]) * width);
}

}  // namespace

std::span<const double> Points::row(size_t i) const { return row_of(xy, offsets, i, 2); }

void Solutions::add(const Solution& solution) {
  for (const int city : solution.tour) tours.push_back(city + 1);
  lengths.push_back(solution.length), lower_bounds.push_back(solution.lower_bound);
  proved.push_back(solution.proved);
}

Solutions solve_all(Points points, Metric metric, double effort, double seconds_each,
                    Deadline& deadline) {
  Solutions solutions;
  for (size_t i = 0; i < points.rows(); ++i) {
    deadline.restart(seconds_each);
    solutions.add(solve_points(points.row(i), metric, effort, deadline));
  }
  return solutions;
}

std::vector<double> measure(Points points, std::span<const int64_t> tours,
                            std::span<const int64_t> tour_offsets) {
  std::vector<double> lengths(points.rows(), NAN);
  std::vector<int> tour;
  std::vector<char> seen;
  for (size_t i = 0; i < points.rows(); ++i) {
    const Distances distance = Distances::of_points(points.row(i));
    const auto given = row_of(tours, tour_offsets, i, 1);
    tour.clear(), seen.assign(distance.cities(), 0);
    for (const int64_t city : given)
      if (city >= 1 && city <= distance.cities() && !std::exchange(seen[city - 1], 1))
        tour.push_back(city - 1);
    if (tour.size() == seen.size() && tour.size() == given.size())
      lengths[i] = distance.length(tour) * distance.unit();
  }
  return lengths;
}

}  // namespace feedline::tsp
