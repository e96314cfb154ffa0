// Splits a block of CSV into records, once, and reads the wanted columns from them.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "scan/csv_column.h"
#include "scan/scanner.h"

namespace feedline {

// With kDoubted, a quoted line end is refused where the lines would be records without quoting.
enum class Quotes { kPlain, kQuoting, kDoubted };

struct CsvDialect {
  std::string delimiter;
  Quotes quotes = Quotes::kQuoting;
  size_t columns = 1;     // the cells that a record must have, without any of the rest
  size_t most_cells = 1;  // with the empty ones that may follow them
  bool rest = false;
  Spelling spelling;
  size_t max_record_bytes = SIZE_MAX;
  bool skip_errors = false;
  std::vector<std::string> header;  // a record of these cells is passed over; the last is not empty
};

struct CsvBlock {
  // Of the whole records. The one after them has a quote still open, or a fatal fault.
  size_t bytes = 0, lines = 0, rows = 0;
  // The row and line, from 0, of each record that does not start on the line after the last's.
  std::vector<std::pair<size_t, size_t>> jumps;
  std::vector<std::pair<size_t, BadLine>> faults;  // each with its line
};

// One thread uses it for block after block, and takes the columns' buffers in between.
class CsvScanner {
 public:
  // With `kept_whole`, the caller keeps all blocks, which may then share their memory.
  explicit CsvScanner(bool kept_whole = true) : kept_whole_(kept_whole) {}

  // `padded` is lines that each end in LF, CRLF or CR, and then kPadding bytes of anything.
  // In the `last` block of a file, a quote that is still open is a fault.
  CsvBlock scan(std::span<const char> padded, bool last, const CsvDialect& dialect,
                std::span<const ColumnPlan> plans);

  // One for each plan of the last scan. Their bad cells point into its text.
  std::vector<CsvColumn>& columns() { return columns_; }

 private:
  bool kept_whole_;
  std::vector<CsvColumn> columns_;
  Tile tile_;
};

}  // namespace feedline
