// The cells of a delimited record, and the numbers in them.
#pragma once

#include <string>
#include <string_view>

#include "scan/scanner.h"

namespace feedline {

// Walks over one record, which ends at the first CR or LF that is not within quotes.
class Cells {
 public:
  // No quote is looked for past `limit`, where a CR or LF must stand.
  // Without `quoting`, a quote is a character like any other.
  Cells(const char* at, const char* limit, std::string_view delimiter, bool quoting = true)
      : at_(at), limit_(limit), delimiter_(delimiter), quoting_(quoting) {}

  bool done() const { return done_; }
  // Where the next cell starts, or the line end once done. After a BadLine, the faulty cell.
  const char* place() const { return at_; }
  // Whether the BadLine was for a quote that is still open at `limit`.
  bool unclosed() const { return unclosed_; }
  // Whether the last cell stood in quotes, so that those within it are doubled.
  bool was_quoted() const { return was_quoted_; }

  // The next cell without the blanks and quotes around it. Once done, cells are empty.
  std::string_view next();
  // Passes the remaining cells, and counts them up to the last that is not empty.
  size_t count_rest();

  // These read all of `cell`, or throw a BadLine which says that `what` was expected.
  // A real must fit `column`, and may have a decimal comma beside semicolons.
  double real(std::string_view cell, const Column& column, std::string_view what) const;
  // An integer must fit `column`. It may be written as "3.0".
  uint64_t integer(std::string_view cell, const Column& column, std::string_view what) const;

 private:
  bool at_delimiter(const char* at) const;
  bool is_space(const char* at) const { return is_blank(*at) && !at_delimiter(at); }

  const char* at_;
  const char* limit_;
  std::string_view delimiter_;
  bool quoting_;
  bool done_ = false;
  bool unclosed_ = false;
  bool was_quoted_ = false;
};

// `delimiter`, unless it cannot stand between cells.
std::string checked_delimiter(std::string delimiter);

inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }

inline std::string_view trimmed(std::string_view cell) {
  while (!cell.empty() && is_blank(cell.front())) cell.remove_prefix(1);
  while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
  return cell;
}

// Whether `cell` is digits alone, after an optional sign.
bool is_integer(std::string_view cell);

// Reads hex digits of either case. False if there are others, none, or more than 16.
bool parse_hex(std::string_view digits, uint64_t& value);

}  // namespace feedline
