// Each city's nearest others, exactly: nearest first, and the lower number first among equals.
#pragma once

#include "graphs/cities.h"

namespace feedline {

// One entry an edge. Those of a city follow each other, in the order of the cities.
template <class Real>
struct Edges {
  std::span<int64_t> from, to;
  std::span<Real> length;
  std::span<uint8_t> on_tour;  // empty if there are no tours
};

// `offsets` cuts `cities` into instances, in each of which a city gets min(k, others) edges.
// Edges number the cities through all instances. `tours` is empty, or holds each instance's cities
// once, from 1, and unless `closed` they do not return. Throws std::invalid_argument if the sizes
// or the tours do not fit.
template <class Real>
void nearest_neighbours(std::span<const City> cities, std::span<const int64_t> offsets,
                        std::span<const int64_t> tours, bool closed, size_t k, Edges<Real> edges);

}  // namespace feedline
