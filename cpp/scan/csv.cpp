#include "scan/csv.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "scan/cells.h"

namespace feedline {
namespace {

constexpr std::string_view kMissing[] = {"NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N"};

void check_lines(std::string_view text, const std::string& delimiter) {
  checked_delimiter(delimiter);
  if (!text.empty() && !is_line_end(text.back())) throw std::invalid_argument("text in mid-line");
}

// The start of the line after the one that ends at `end`.
const char* next_line(const char* end, const char* stop) {
  return end + 1 + (*end == '\r' && end + 1 < stop && end[1] == '\n');
}

void write_cell(std::string& out, std::string_view cell, bool was_quoted) {
  const auto is_special = [](char c) { return c == ',' || c == '"' || is_line_end(c); };
  if (std::ranges::none_of(cell, is_special)) {
    out += cell;
    return;
  }
  out += '"';
  for (const char c : cell) out.append(1 + (c == '"' && !was_quoted), c);
  out += '"';
}

// A line end and padding come after `cell`.
Kind read_number(std::string_view cell, bool as_real, bool decimal_comma, uint64_t& bits) {
  const char *const first = cell.data(), *const end = first + cell.size();
  const bool negative = *first == '-';
  const char* at = first + (negative || *first == '+');
  const Parsed whole = parse_unsigned(at, bits);
  const char mark = *at;
  Kind kind = mark == '.' ? Kind::kPointReal : mark == ',' ? Kind::kCommaReal : Kind::kBareReal;
  if (whole != Parsed::kNoNumber && at == end) {
    kind = bits > INT64_MAX ? Kind::kUnsigned : Kind::kInteger;
    if (negative && bits) kind = bits - 1 > INT64_MAX ? Kind::kHuge : Kind::kNegative;
    if (whole == Parsed::kTooLarge) kind = Kind::kHuge;
    if (negative) bits = 0 - bits;
    if (!as_real) return kind;
    if (kind == Kind::kInteger && !negative) {
      bits = std::bit_cast<uint64_t>(static_cast<double>(static_cast<int64_t>(bits)));
      return kind;
    }
  }
  double real = NAN;
  const Parsed parsed = parse_real(at = first, real, decimal_comma && mark == ',' ? ',' : '.');
  if (parsed == Parsed::kNoNumber || at != end) {
    real = NAN;
    kind = std::ranges::count(kMissing, cell) ? Kind::kMissing : Kind::kText;
  } else if (parsed == Parsed::kTooLarge) {
    kind = Kind::kOverflow;
  } else if (std::isnan(real)) {
    kind = Kind::kMissing;
  }
  bits = std::bit_cast<uint64_t>(real);
  return kind;
}

}  // namespace

size_t whole_records(std::string_view text, const std::string& delimiter, size_t max_record_bytes) {
  check_lines(text, delimiter);
  const char *const first = text.data(), *const stop = first + text.size();
  for (const char* at = first; at < stop;) {
    if (static_cast<size_t>(stop - at) <= max_record_bytes) {  // then only quotes matter
      const size_t quote = text.find('"', at - first);
      if (quote == text.npos) break;
      const char* start = first + quote;
      while (start > at && !is_line_end(start[-1])) --start;
      at = start;
    }
    Cells cells(at, stop - 1, delimiter);
    try {
      cells.count_rest();
    } catch (const BadLine&) {  // a bad record ends with the line on which its faulty cell starts
    }
    const char* end = std::find_if(cells.place(), stop, is_line_end);
    if (cells.unclosed() || static_cast<size_t>(end - at) > max_record_bytes) return at - first;
    at = next_line(end, stop);
  }
  return text.size();
}

size_t count_lines(std::string_view text) {
  size_t count = !text.empty() && is_line_end(text.back());
  for (size_t i = 1; i < text.size();) {
    uint8_t some = 0;  // a narrow sum, for wide vector code
    for (const size_t stop = std::min(i + 224, text.size()); i < stop; ++i) {
      const char c = text[i - 1], next = text[i];
      some += (c == '\n') | ((c == '\r') & (next != '\n'));
    }
    count += some;
  }
  return count;
}

Tidied tidy_records(std::string_view text, const std::string& delimiter, size_t columns,
                    size_t most_cells) {
  check_lines(text, delimiter);
  Tidied tidied;
  std::string& out = tidied.text;
  out.reserve(text.size() + 1);
  out += '\n';  // or pyarrow would drop a BOM from the first cell
  size_t line = 0;
  for (const char *at = text.data(), *const stop = at + text.size(); at < stop;) {
    Cells cells(at, stop - 1, delimiter);
    const size_t before = out.size();
    try {
      size_t count = 0, filled = 0;
      while (!cells.done()) {
        const std::string_view cell = cells.next();
        if (++count <= columns) {
          write_cell(out, cell, cells.was_quoted());
          out += count < columns ? ',' : '\n';
        }
        if (!cell.empty()) filled = count;
      }
      if (filled && (count < columns || count > most_cells || filled > columns)) {
        throw BadLine{"expected the header's " + std::to_string(columns) + " cells, found " +
                      std::to_string(count) + " in " + quoted({at, cells.place()})};
      }
      filled ? tidied.lines.push_back(line) : out.resize(before);
    } catch (const BadLine& bad) {
      out.resize(before);
      tidied.faults.emplace_back(line, bad.reason);
    }
    const char* next = next_line(std::find_if(cells.place(), stop, is_line_end), stop);
    line += count_lines({at, next});
    at = next;
  }
  return tidied;
}

void read_cells(std::span<const int64_t> offsets, std::string_view text, Reading reading,
                bool decimal_comma, std::span<Kind> kinds, std::span<uint64_t> bits) {
  if (offsets.size() != kinds.size() + 1 || bits.size() != kinds.size() || offsets[0] < 0 ||
      !std::ranges::is_sorted(offsets) || static_cast<size_t>(offsets.back()) > text.size()) {
    throw std::invalid_argument("the offsets do not fit the text");
  }
  // Numbers are parsed from a copy in which a line end follows each cell.
  std::string ended;
  if (reading != Reading::kHex) {
    ended.resize(offsets.back() - offsets[0] + kinds.size() + kPadding);
    char* out = ended.data();
    for (size_t i = 0; i < kinds.size(); ++i) {
      const size_t first = offsets[i], size = offsets[i + 1] - first;
      if (size <= 16 && first + 16 <= text.size()) {
        std::memcpy(out, text.data() + first, 16);
      } else {
        text.copy(out, size, first);
      }
      out += size;
      *out++ = '\n';
    }
  }
  for (size_t i = 0; i < kinds.size(); ++i) {
    const char* first = reading == Reading::kHex ? text.data() + offsets[i]
                                                 : ended.data() + (offsets[i] - offsets[0] + i);
    std::string_view cell = trimmed({first, static_cast<size_t>(offsets[i + 1] - offsets[i])});
    if (cell.empty()) {
      kinds[i] = Kind::kEmpty;
      bits[i] = std::bit_cast<uint64_t>(double{NAN});
    } else if (reading == Reading::kHex) {
      if (cell.starts_with("0x") || cell.starts_with("0X")) cell.remove_prefix(2);
      const bool valid = parse_hex(cell, bits[i]);
      kinds[i] = !valid ? Kind::kText : bits[i] > INT64_MAX ? Kind::kUnsigned : Kind::kInteger;
    } else {
      kinds[i] = read_number(cell, reading == Reading::kReals, decimal_comma, bits[i]);
    }
  }
}

}  // namespace feedline
