// Rows as lines of text, laid out by a list of parts. Every line format is written by this.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "scan/column.h"

namespace feedline {

// One number of each entry, with the text around it.
struct Cell {
  std::string before;
  Type type;
  std::span<const std::byte> numbers;
  std::string after;
};

// Each row's entries, one after another. Without offsets, a row has one entry.
struct LinePart {
  std::vector<Cell> cells;
  std::optional<std::span<const int64_t>> offsets;
  std::optional<std::string> lead;  // in place of the `before` of a row's first number
};

struct Style {
  bool indent;      // a line may start with a blank
  bool mark_reals;  // a whole real is "1.0", not "1"
};

// A line a row, and then kPadding bytes that mean nothing, so that a scanner can take the text.
Buffer write_lines(std::span<const LinePart> parts, size_t rows, Style style);

}  // namespace feedline
