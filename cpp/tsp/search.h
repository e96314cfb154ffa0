// Lower bounds on the shortest tour. Both searches improve `tours` as they go.
#pragma once

#include "tours.h"

namespace feedline::tsp {

// A bound above this proves a tour of `length`: exactly for whole distances, else within 5e-10.
double cutoff_for(const Distances& distance, double length);

// Branch and cut. The result is above the cutoff unless time ran out.
double branch_and_cut(const Distances& distance, Tours& tours, Deadline& deadline);

// Held and Karp's ascent on 1-trees, in memory that is linear in the cities. It rarely proves.
double ascend(const Distances& distance, Tours& tours, Deadline& deadline);

}  // namespace feedline::tsp
