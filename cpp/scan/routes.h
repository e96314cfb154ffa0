// Vehicle routing, an instance a line, as ML4CO and LEHD write it: words, each before its numbers.
#pragma once

#include <memory>

#include "scan/scanner.h"

namespace feedline {

// With `checked`, routes must visit each customer once. `labelled` says that the file begins with
// routes.
std::unique_ptr<Scanner> routes_scanner(Type real, Type id, bool checked, bool labelled);

}  // namespace feedline
