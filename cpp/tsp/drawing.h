// Random instances in the unit square, each a pure function of its number.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace feedline::tsp {

enum class Distribution { kUniform, kClustered, kGaussian };

struct Drawn {
  std::vector<float> xy;
  std::vector<int64_t> offsets{0};
};

// The instances with these numbers in the stream `key`.
Drawn draw(uint64_t key, std::span<const int64_t> numbers, int fewest, int most,
           Distribution distribution);

}  // namespace feedline::tsp
