// The loop over lines that all scanners share.
#pragma once

#include <deque>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scan/column.h"

namespace feedline {

// Thrown by `scan_line`. What the line had added to the columns is taken back.
struct BadLine {
  std::string reason;
  bool fatal = false;  // a limit was passed, so the line is never skipped
};

// Each column takes room in each row, even where it is absent. So a block of short lines with many
// columns would become gigabytes; the scanner throws this, and its caller halves the block.
struct BlockTooWide : std::exception {};
inline constexpr size_t kMostCellsABlock = 4 << 20;

struct Fault {
  size_t line;    // within the block, from 0
  size_t row;     // the rows of the block before it
  size_t offset;  // of the line's first byte
  BadLine what;
};

struct Scanned {
  size_t lines = 0;
  size_t rows = 0;
  std::vector<Fault> faults;  // if the scan stopped, the last is fatal
};

// One thread uses a scanner for block after block, and takes the columns' buffers in between.
class Scanner {
 public:
  virtual ~Scanner() = default;

  // `padded` is lines that each end in LF, CRLF or CR, and then kPadding bytes of anything.
  // `completed` says that the last line end was not in the file.
  Scanned scan(std::span<const char> padded, size_t max_line_bytes, bool skip_errors,
               bool completed = false);

  std::deque<Column>& columns() { return columns_; }
  // As for a Buffer, in all columns.
  void keep_blocks_apart();

 protected:
  // Adds the line's row and returns true, or returns false if it holds none. `*end` is CR or LF.
  virtual bool scan_line(const char* at, const char* end) = 0;
  // For a scanner whose columns depend on what the block holds.
  virtual void start_block() {}
  virtual void finish_block() {}
  virtual void take_back_row();
  // Why a line of more than `limit` bytes is refused.
  virtual std::string too_long(size_t limit) const;

  // Columns come out in the order in which they were added.
  Column& add_column(std::string name, Type type, size_t width = 0);
  Column& add_ragged(std::string name, Type type, const Column& offsets, size_t width = 0);
  // Starts each block with 0. Push the count of entries so far, as int64_t, after each row.
  Column& add_offsets();
  static void end_row(Column& offsets, const Column& values) {
    offsets.push<int64_t>(values.width ? values.size() / values.width : values.size());
  }

  // The rows of this block before the current line.
  size_t rows() const { return rows_; }
  // Whether the file stops at `end`, as one that was cut off does.
  bool lacks_line_end(const char* end) const { return end == added_end_; }

 private:
  Column& added(Column column);

  std::deque<Column> columns_;
  size_t rows_ = 0;
  bool apart_ = false;
  const char* added_end_ = nullptr;
};

inline bool is_blank(char c) { return c == ' ' || c == '\t'; }
inline bool ends_token(char c) { return c <= ' ' && (is_blank(c) || c == '\n' || c == '\r'); }

inline const char* skip_blanks(const char* at) {
  while (is_blank(*at)) ++at;
  return at;
}

// The text from `at` to the next blank or line end.
std::string_view token_at(const char* at);
// `text` in quotes and cut short, for a message; or "nothing".
std::string quoted(std::string_view text);
// Throws `expected WHAT, found "TEXT"`.
[[noreturn]] void fail_expected(std::string_view what, std::string_view text);
// Throws for a number that does not fit `column`, and names the option that widens it.
[[noreturn]] void fail_too_large(std::string_view text, const Column& column);

}  // namespace feedline
