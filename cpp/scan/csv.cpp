#include "scan/csv.h"

#include <algorithm>
#include <stdexcept>

#include "scan/cells.h"

namespace feedline {
namespace {

constexpr size_t kTileCells = 1024, kLeastTileRows = 16;

// The first line end or `wanted` from `at` on.
[[gnu::always_inline]] inline const char* find_stop(const char* at, char wanted) {
#ifdef __SSE2__
  for (;; at += 16) {
    const __m128i text = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const auto equal = [&](char c) { return _mm_cmpeq_epi8(text, _mm_set1_epi8(c)); };
    if (const unsigned found = _mm_movemask_epi8(equal(wanted) | equal('\n') | equal('\r'))) {
      return at + std::countr_zero(found);
    }
  }
#else
  while (*at != wanted && !is_line_end(*at)) ++at;
  return at;
#endif
}

// The start of the line after the one that ends at `end`.
const char* next_line(const char* end, const char* stop) {
  return end + 1 + (*end == '\r' && end + 1 < stop && end[1] == '\n');
}

struct Record {
  const char* end = nullptr;  // its line end
  size_t cells = 0;
  size_t filled = 0;  // the cells up to the last that is not empty
  bool has_quotes = false;
  bool unclosed = false;
  bool broken = false;  // by a quote; it then ends with the line on which that cell starts
};

class Splitter {
 public:
  Splitter(const CsvDialect& dialect, const char* stop) : dialect_(dialect), stop_(stop) {}

  // Writes the record's cells to `out[used]` and on, but no more than its columns can take.
  [[gnu::always_inline]] Record split(const char* at, std::vector<std::string_view>& out,
                                      size_t used, bool drop_empty) {
    const char separator = dialect_.delimiter[0];
    const bool one_byte = dialect_.delimiter.size() == 1;
    size_t room = dialect_.rest ? out.size() - used : dialect_.columns;
    std::string_view* cells = out.data() + used;
    Record record;
    for (bool done = false; !done;) {
      const char* end = find_stop(at, separator);
      std::string_view cell(at, end);
      const bool bare = end == at || (static_cast<uint8_t>(*at) > '"' && !is_blank(end[-1]));
      done = *end != separator;
      if (bare && (one_byte || done)) [[likely]] {
        record.end = end;
        at = end + 1;
        if (drop_empty && cell.empty()) continue;
      } else {
        Cells careful(at, stop_ - 1, dialect_.delimiter, dialect_.quotes != Quotes::kPlain);
        if (!take(careful, cell)) {
          return {find_stop(at, '\n'), 0, 0, true, careful.unclosed(), true};
        }
        record.end = at = careful.place();
        record.has_quotes |= careful.was_quoted();
        done = careful.done();
      }
      if (record.cells == room && dialect_.rest) {
        out.resize(2 * out.size());
        room = out.size() - used, cells = out.data() + used;
      }
      if (record.cells < room) cells[record.cells] = cell;
      ++record.cells;
      if (!cell.empty()) record.filled = record.cells;
    }
    return record;
  }

  // The fast path, 32 bytes at a time: a record of just `columns` cells, not all empty,
  // of which none has a blank or quote at its edge. Gives its line end, or else null.
  // It may write 32 cells too many. With `kWidth` 2, the separator is written twice, as in "::".
  template <int kWidth>
  [[gnu::always_inline]] static const char* split_plain([[maybe_unused]] const char* at,
                                                        [[maybe_unused]] char separator,
                                                        [[maybe_unused]] size_t columns,
                                                        [[maybe_unused]] std::string_view* cells) {
#ifdef __SSE2__
    const std::string_view* const full = cells + columns;
    const char* const start = at;
    uint32_t after_stop = 1, after_low = 0;
    for (const char* window = at; cells < full; window += 32) {
      const __m128i* const halves = reinterpret_cast<const __m128i*>(window);
      const __m128i first = _mm_loadu_si128(halves), second = _mm_loadu_si128(halves + 1);
      const auto bits = [&](auto test) -> uint32_t {
        return _mm_movemask_epi8(test(first)) | uint32_t(_mm_movemask_epi8(test(second))) << 16;
      };
      const auto is = [](__m128i text, char c) { return _mm_cmpeq_epi8(text, _mm_set1_epi8(c)); };
      const uint32_t ends = bits([&](__m128i text) { return is(text, '\n') | is(text, '\r'); });
      const uint32_t in_line = ends ^ (ends - 1);
      const uint32_t marks = bits([&](__m128i text) { return is(text, separator); });
      uint32_t between = marks;
      if constexpr (kWidth == 2) {
        between &= marks >> 1 | uint32_t{window[32] == separator} << 31;
        if (between & in_line & (between << 1 | (window > start && window[-1] == separator))) break;
      }
      uint32_t stops = (ends | between) & in_line;
      const uint32_t low = ~stops & in_line & bits([&](__m128i text) {
        return is(_mm_max_epu8(text, _mm_set1_epi8('"')), '"');
      });
      if ((low & (stops << kWidth | after_stop)) | (stops & (low << 1 | after_low))) break;
      after_stop = stops >> (32 - kWidth), after_low = low >> 31;
      for (; stops; stops &= stops - 1) {
        const char* const end = window + std::countr_zero(stops);
        *cells++ = {at, end};
        at = end + kWidth;
      }
      if (ends) {
        // Not by `at`, for which the next record would have to wait longer.
        const char* const end = window + std::countr_zero(ends);
        return cells == full && size_t(end - start) > kWidth * (columns - 1) ? end : nullptr;
      }
    }
#endif
    return nullptr;
  }

  bool fits(size_t cells, size_t filled) const {
    return cells >= dialect_.columns &&
           (dialect_.rest || (cells <= dialect_.most_cells && filled <= dialect_.columns));
  }

  // Whether the `filled` cells of a record are the header again, as where files were joined.
  bool is_header(const std::string_view* cells, size_t filled) const {
    const std::vector<std::string>& header = dialect_.header;
    if (header.empty() || filled != header.size()) return false;
    std::string_view first = cells[0];
    if (first.starts_with("\xef\xbb\xbf")) {
      first.remove_prefix(3);
      if (first.size() > 1 && first[0] == '"') first = first.substr(1, first.size() - 2);
    }
    return first == header[0] && std::equal(header.begin() + 1, header.end(), cells + 1);
  }

  // Whether each line from `at` to `end` is a record too, if quotes mean nothing.
  bool fits_without_quotes(const char* at, const char* end) const {
    for (size_t count; at <= end;) {
      Cells cells(at, stop_ - 1, dialect_.delimiter, false);
      size_t filled = 0;
      for (count = 0; !cells.done(); ++count) {
        if (!cells.next().empty()) filled = count + 1;
      }
      if (filled && !fits(count, filled)) return false;
      at = next_line(cells.place(), stop_);
    }
    return true;
  }

  BadLine fault(const Record& record, const char* at) const {
    std::string reason = broken_quote_;
    if (!record.broken) {
      reason = "expected " + std::string(dialect_.rest ? "at least " : "") +
               std::to_string(dialect_.columns) + " cells, found " + std::to_string(record.cells) +
               " in " + quoted({at, record.end});
    }
    if (record.broken && std::string_view(at, record.end).find("\\\"") != std::string_view::npos) {
      // Without quoting, the quotes and backslashes would stay in the cell.
      reason += R"( Spark writes \" instead, unless it is given .option("escape", "\"").)";
    } else if (record.has_quotes && fits_without_quotes(at, record.end)) {
      reason += record.broken ? " " : ". ";
      reason += "If quotes are ordinary characters here, pass fl.Csv(quoted=False).";
    }
    if (!record.broken && !dialect_.rest && dialect_.columns == 1 && dialect_.delimiter == ",") {
      reason += ". If the table has one column, pass fl.Csv(delimiter=\"\\t\").";
    }
    return {reason};
  }

 private:
  bool take(Cells& cells, std::string_view& cell) {
    try {
      cell = cells.next();
      return true;
    } catch (BadLine& bad) {
      broken_quote_ = std::move(bad.reason);
      return false;
    }
  }

  const CsvDialect& dialect_;
  const char* stop_;
  std::string broken_quote_;
};

size_t count_lines(const char* at, const char* end, const char* stop) {
  size_t count = 0;
  for (; at <= end; ++count) at = next_line(find_stop(at, '\n'), stop);
  return count;
}

BadLine too_long(size_t limit) {
  return {"the record is longer than max_line_bytes=" + std::to_string(limit) +
              ". Raise that option, unless it has a quote that never closes.",
          true};
}

BadLine regular_both_ways() {
  return {
      "a quote opens here and closes on a later line, but each of these lines is a whole record "
      "too. Pass fl.Csv(quoted=False) if quotes are ordinary characters, or fl.Csv(quoted=True) "
      "if the cell holds line ends.",
      true};
}

}  // namespace

CsvBlock CsvScanner::scan(std::span<const char> padded, bool last, const CsvDialect& dialect,
                          std::span<const ColumnPlan> plans) {
  checked_delimiter(dialect.delimiter);
  if (padded.size() <= kPadding) throw std::invalid_argument("a block needs lines and padding");
  const char *const first = padded.data(), *const stop = first + padded.size() - kPadding;
  if (!is_line_end(stop[-1])) throw std::invalid_argument("a block ends in mid-line");
  columns_.resize(plans.size());
  for (size_t i = 0; i < plans.size(); ++i) {
    if (plans[i].rest ? plans[i].place != dialect.columns : plans[i].place >= dialect.columns) {
      throw std::invalid_argument("a column lies past the cells of a record");
    }
    columns_[i].start(plans[i], kept_whole_);
  }

  CsvBlock block;
  NumberReader reader(dialect.spelling);
  Splitter splitter(dialect, stop);
  tile_.text = first;
  tile_.starts = {0};
  const auto read_tile = [&] {
    tile_.first_row = block.rows + 1 - tile_.starts.size();
    for (CsvColumn& column : columns_) column.add(tile_, reader);
    tile_.starts.resize(1);
  };
  // Blanks may stand several in a row, to align the cells.
  const bool blanks = dialect.delimiter == " ";
  const char* at = first;
  const char separator = dialect.delimiter[0];
  const bool doubled = separator > '"' && dialect.delimiter == std::string(2, separator);
  const bool plain = (doubled || dialect.delimiter.size() == 1) && !dialect.rest;
  const size_t columns = dialect.columns, limit = dialect.max_record_bytes;
  const bool has_header = !dialect.header.empty() && !dialect.header.back().empty();
  const char header_end = has_header ? dialect.header.back().back() : '\n';
  for (size_t next_line_of_row = 0; at < stop;) {
    if (tile_.starts.back() >= kTileCells && tile_.starts.size() > kLeastTileRows) read_tile();
    size_t used = tile_.starts.back();
    if (const size_t room = used + kTileCells + columns + 32; tile_.cells.size() < room) {
      tile_.cells.resize(2 * room);
    }
    if (plain && block.lines == next_line_of_row) {
      std::string_view* const cells = tile_.cells.data();
      size_t count = 0;
      for (const size_t full = used + kTileCells; used < full && at < stop; ++count) {
        const char* end = doubled ? Splitter::split_plain<2>(at, separator, columns, cells + used)
                                  : Splitter::split_plain<1>(at, separator, columns, cells + used);
        if (!end || static_cast<size_t>(end - at) > limit) break;
        if (end[-1] == header_end && splitter.is_header(cells + used, columns)) break;
        tile_.starts.push_back(used += columns);
        at = next_line(end, stop);
      }
      block.rows += count;
      next_line_of_row = block.lines += count;
      if (count) continue;
    }
    Record record;
    for (bool drop_empty = blanks && dialect.rest;; drop_empty = true) {
      record = splitter.split(at, tile_.cells, used, drop_empty);
      if (!blanks || drop_empty || splitter.fits(record.cells, record.filled)) break;
    }
    const size_t bytes = (record.unclosed && !last ? stop - 1 : record.end) - at;
    const size_t lines = record.has_quotes ? count_lines(at, record.end, stop) : 1;
    if (bytes > limit) [[unlikely]] {
      block.faults.emplace_back(block.lines, too_long(limit));
      break;
    }
    if (record.unclosed && !last) break;
    // In a table of one column, "" is a gap and no empty line.
    const bool is_quoted_gap = record.has_quotes && record.cells == 1 && columns == 1;
    if (record.broken || (record.filled && !splitter.fits(record.cells, record.filled))) {
      block.faults.emplace_back(block.lines, splitter.fault(record, at));
      if ((block.faults.back().second.fatal = !dialect.skip_errors)) break;
    } else if (lines > 1 && dialect.quotes == Quotes::kDoubted &&
               splitter.fits_without_quotes(at, record.end)) {
      block.faults.emplace_back(block.lines, regular_both_ways());
      break;
    } else if (record.filled ? !splitter.is_header(&tile_.cells[used], record.filled)
                             : is_quoted_gap) {
      if (block.lines != next_line_of_row) block.jumps.emplace_back(block.rows, block.lines);
      next_line_of_row = block.lines + 1;
      ++block.rows;
      tile_.starts.push_back(used + (dialect.rest ? record.cells : columns));
    }
    block.lines += lines;
    at = next_line(record.end, stop);
  }
  read_tile();
  block.bytes = at - first;
  return block;
}

}  // namespace feedline
