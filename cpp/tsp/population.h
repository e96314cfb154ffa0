// A genetic search for short tours. It counts work and never time, so it always gives the same.
#pragma once

#include "tours.h"

namespace feedline::tsp {

// Improves `tours` with work in proportion to `effort`, which is above 0.
void evolve(const Distances& distance, Tours& tours, Deadline& deadline, double effort);

}  // namespace feedline::tsp
