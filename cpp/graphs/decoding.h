// Tours from a model's score for each edge of a graph.
#pragma once

#include "graphs/cities.h"

namespace feedline {

// Takes each edge that can still be part of a tour, the highest score first and the earlier edge
// among equals. The paths that result are strung together by their nearest ends. With `two_opt`,
// stretches are then turned around until none shortens the tour.
//
// `offsets` cuts `cities` into instances, and edges number the cities through all of them. Gives
// each instance's tour from its city 1 to the smaller neighbour. Throws std::invalid_argument if
// the sizes do not fit, an edge leaves its instance, or a score is NaN.
std::vector<int64_t> decode(std::span<const City> cities, std::span<const int64_t> offsets,
                            std::span<const int64_t> from, std::span<const int64_t> to,
                            std::span<const double> scores, bool two_opt);

}  // namespace feedline
