// Pointer-network lines: `x1 y1 ... xn yn output t1 ... tn t1`, or a matrix in place of points.
#pragma once

#include <memory>

#include "scan/scanner.h"

namespace feedline {

enum class TourCheck { kAllCities, kSomeCities, kUnchecked };

// `labelled` says that the file begins with tours.
std::unique_ptr<Scanner> pointer_scanner(Type real, Type id, TourCheck tours, bool labelled);

}  // namespace feedline
