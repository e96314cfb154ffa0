// Tables of numbers: ids and a rating, or one column a cell.
#pragma once

#include <memory>

#include "scan/scanner.h"

namespace feedline {

// Gives `ids` [rows, cells - 1] and `label`, which is the last cell divided by `scale`.
std::unique_ptr<Scanner> ratings_scanner(Type real, Type id, std::string delimiter, size_t cells,
                                         double scale);

// Gives a column for each of `names`, which holds integers unless the block has a real in it.
// A column whose scale is 0 takes integers only. One whose scale is not 1 is divided by it.
std::unique_ptr<Scanner> named_ratings_scanner(Type real, Type id, std::string delimiter,
                                               std::vector<std::string> names,
                                               std::vector<double> scales);

}  // namespace feedline
