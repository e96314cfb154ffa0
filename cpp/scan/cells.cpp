#include "scan/cells.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace feedline {
namespace {

const char* find_quote(const char* at, const char* limit) {
  const void* found = std::memchr(at, '"', limit - at);
  return found ? static_cast<const char*>(found) : limit;
}

}  // namespace

bool Cells::at_delimiter(const char* at) const {
  return *at == delimiter_[0] &&
         (delimiter_.size() == 1 || std::string_view(at, limit_).starts_with(delimiter_));
}

std::string_view Cells::next() {
  if (done_) return {at_, at_};
  const char* first = at_;
  while (is_space(first)) ++first;
  const char *last = first, *after;
  was_quoted_ = quoting_ && *first == '"';
  if (was_quoted_) {
    for (last = ++first; (last = find_quote(last, limit_)) < limit_ && last[1] == '"';) {
      last += 2;
    }
    unclosed_ = last == limit_;
    for (after = last + !unclosed_; is_space(after);) ++after;
    if (unclosed_ || !(is_line_end(*after) || at_delimiter(after))) {
      const std::string_view line(first, std::find_if(first, limit_, is_line_end));
      throw BadLine{"the quote before " + quoted(line) +
                    " does not close at the end of a cell. Double any quote within a quoted cell."};
    }
  } else {
    while (!is_line_end(*last) && !at_delimiter(last)) ++last;
    for (after = last; last > first && is_blank(last[-1]);) --last;
  }
  done_ = is_line_end(*after);
  at_ = done_ ? after : after + delimiter_.size();
  return {first, last};
}

size_t Cells::count_rest() {
  size_t filled = 0;
  for (size_t count = 1; !done_; ++count) {
    if (!next().empty()) filled = count;
  }
  return filled;
}

double Cells::real(std::string_view cell, const Column& column, std::string_view what) const {
  cell = trimmed(cell);
  const bool comma = std::ranges::count(cell, ',') == 1;
  const char* at = cell.data();
  double value = 0;
  const Parsed parsed = parse_real(at, value, comma ? ',' : '.');
  if (parsed == Parsed::kNoNumber || at != cell.data() + cell.size()) fail_expected(what, cell);
  if (comma && delimiter_ != ";") {
    throw BadLine{quoted(cell) + " has a decimal comma, which is read only beside semicolons"};
  }
  const bool overflows = column.type == Type::kFloat32 && std::isinf(static_cast<float>(value));
  if (parsed == Parsed::kTooLarge || (overflows && !std::isinf(value))) {
    fail_too_large(cell, column);
  }
  return value;
}

uint64_t Cells::integer(std::string_view cell, const Column& column, std::string_view what) const {
  cell = trimmed(cell);
  const bool negative = cell.starts_with('-');
  const char* at = cell.data() + (negative || cell.starts_with('+'));
  uint64_t size = 0;
  const Parsed parsed = parse_unsigned(at, size);
  if (*at == '.' || (*at == ',' && delimiter_ == ";")) {
    at += at[1] != '0' ? 1 : at[2] != '0' ? 2 : 3;  // with more zeros, "1.000" may be a thousand
  }
  if (parsed == Parsed::kNoNumber || at != cell.data() + cell.size()) fail_expected(what, cell);
  if (negative && size && column.type == Type::kUint64) {
    throw BadLine{quoted(cell) + " is negative, which id_dtype=\"uint64\" does not hold"};
  }
  if (parsed == Parsed::kTooLarge || size - (negative && size) > column.largest_id()) {
    fail_too_large(cell, column);
  }
  return negative ? 0 - size : size;
}

std::string checked_delimiter(std::string delimiter) {
  if (delimiter.empty() || delimiter.find_first_of("\"\r\n") != delimiter.npos) {
    throw std::invalid_argument("a delimiter is some text without quotes and line ends");
  }
  return delimiter;
}

bool is_integer(std::string_view cell) {
  cell = trimmed(cell);
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  return !cell.empty() && std::ranges::all_of(cell, is_digit);
}

bool parse_hex(std::string_view digits, uint64_t& value) {
  bool valid = !digits.empty() && digits.size() <= 16;
  uint64_t sum = 0;
  for (const unsigned char c : digits) {
    valid &= (static_cast<uint8_t>(c - '0') < 10) | (static_cast<uint8_t>((c | 0x20) - 'a') < 6);
    sum = sum << 4 | ((c & 15) + 9 * (c >> 6));
  }
  value = sum;
  return valid;
}

}  // namespace feedline
