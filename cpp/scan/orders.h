// Orders for 3-D packing: a number, three sizes an item, and a baseline.
#pragma once

#include <memory>

#include "scan/scanner.h"

namespace feedline {

// Unless `items` is 0, each order must have that many.
// With `doubt_points`, a number such as 1.100 is refused, since its point may mark thousands.
std::unique_ptr<Scanner> orders_scanner(Type real, Type id, std::string delimiter, size_t items,
                                        bool doubt_points);

}  // namespace feedline
