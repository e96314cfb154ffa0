// What a CSV reader needs beside pyarrow, which splits tidy text into columns of text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "scan/scanner.h"

namespace feedline {

struct Tidied {
  std::string text;            // commas between cells, and quotes only where they are needed
  std::vector<int64_t> lines;  // on which each of its records started, from 0
  std::vector<std::pair<size_t, std::string>> faults;  // each a line and a reason
};

// The bytes of `text`, which is whole lines, before the first record that is longer than
// `max_record_bytes` or has a quote still open.
size_t whole_records(std::string_view text, const std::string& delimiter, size_t max_record_bytes);

// The number of line ends in `text`: CRLF, or else CR or LF.
size_t count_lines(std::string_view text);

// Rewrites whole lines without blanks around cells, rows of empty cells and bad records.
// A record has `columns` cells, and may have empty ones after them up to `most_cells`.
Tidied tidy_records(std::string_view text, const std::string& delimiter, size_t columns,
                    size_t most_cells);

enum class Kind : uint8_t {
  kEmpty,
  kMissing,  // such as "NA" or "nan"
  kNegative,
  kInteger,
  kUnsigned,  // past int64
  kHuge,      // an integer that no 64 bits hold
  kBareReal,
  kPointReal,
  kCommaReal,
  kOverflow,  // past float64
  kText,
};

enum class Reading { kIntegers, kReals, kHex };

// Gives each cell of an Arrow text column its kind and, in `bits`, its integer or double.
// With kIntegers, cells of the real kinds still give doubles.
void read_cells(std::span<const int64_t> offsets, std::string_view text, Reading reading,
                bool decimal_comma, std::span<Kind> kinds, std::span<uint64_t> bits);

}  // namespace feedline
