// The lengths of vehicles' routes, and the first rule that they break.
#pragma once

#include <cstdint>
#include <span>

namespace feedline::vrp {

// Limits leave room for the rounding of float32, but never for a whole unit or a tenth.
inline constexpr double kRelativeSlack = 1e-6, kMostSlack = 0.01;

// How a distance comes from `Problems::places`: points under some rounding, or one matrix.
enum class Legs { kExact, kNearest, kUp, kTenths, kMatrix };

enum class Breach : int64_t { kNone, kUnknown, kRepeated, kMissed, kLoad, kLate, kLong };

// Instances, each with its depot first. `window`, `service` and `max_length` may be empty.
struct Problems {
  Legs legs;
  std::span<const double> places;
  std::span<const int64_t> offsets;                 // of nodes
  std::span<const double> demand, window, service;  // one, two and one for each node
  std::span<const double> capacity, max_length;     // one for each instance
};

struct Verdict {
  Breach breach;
  int64_t node;  // at which the rule is broken; for kLong the last customer of that route
};

// Each instance has the same number of solutions, one after another, in which 0 is the depot.
// A solution that breaks a rule gets the length NaN.
void measure(const Problems& problems, std::span<const int64_t> nodes,
             std::span<const int64_t> offsets, std::span<double> lengths,
             std::span<Verdict> verdicts);

}  // namespace feedline::vrp
