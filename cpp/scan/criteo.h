// Criteo's click logs: a label, 13 counts and 26 tokens of eight hex digits.
#pragma once

#include <memory>

#include "scan/scanner.h"

namespace feedline {

// `fields` says what each cell of a line is: 0 the label, 1 to 13 a count, 14 to 39 a token, and
// -2 an Id and -1 anything else, which are both left out. Each count and token must be there once.
std::unique_ptr<Scanner> criteo_scanner(Type real, Type id, std::string delimiter,
                                        std::vector<int> fields);

}  // namespace feedline
