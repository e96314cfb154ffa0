#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "scan/bind_buffer.h"
#include "scan/csv.h"

using namespace feedline;
using namespace nb::literals;

namespace {

nb::bytes bytes_of(std::string_view text) { return nb::bytes(text.data(), text.size()); }

nb::object taken(Buffer& buffer) { return nb::cast(take_bytes(buffer)); }

// Gives the bytes, lines and rows of the whole records, the jumps, [(line, reason, fatal)], and
// the fields of each column's Seen.
std::tuple<size_t, size_t, size_t, std::vector<std::pair<size_t, size_t>>, nb::list, nb::list> scan(
    CsvScanner& scanner, Flat<const uint8_t> padded, bool last, const CsvDialect& dialect,
    const std::vector<ColumnPlan>& plans) {
  CsvBlock block;
  {
    nb::gil_scoped_release release;
    const std::span text(reinterpret_cast<const char*>(padded.data()), padded.size());
    block = scanner.scan(text, last, dialect, plans);
  }
  nb::list faults, tallies;
  for (const auto& [line, bad] : block.faults) {
    faults.append(nb::make_tuple(line, bytes_of(bad.reason), bad.fatal));
  }
  for (const CsvColumn& column : scanner.columns()) {
    const Seen& s = column.seen;
    nb::list spellings;
    for (const std::string& spelling : s.spellings) spellings.append(bytes_of(spelling));
    tallies.append(nb::make_tuple(s.kinds, s.numbers, nb::tuple(spellings), s.first_rows,
                                  s.least_cells, s.most_cells, s.least_filled, s.most_filled));
  }
  return {block.bytes, block.lines, block.rows, std::move(block.jumps), faults, tallies};
}

// Gives each column's values, text offsets and row offsets as bytes, and [(row, misfit, cell)].
// `padded` is the text of the last scan, which the bad cells must lie in.
nb::list take(CsvScanner& scanner, Flat<const uint8_t> padded) {
  const char* const text = reinterpret_cast<const char*>(padded.data());
  nb::list columns;
  for (CsvColumn& column : scanner.columns()) {
    nb::list bad_cells;
    for (const auto& [row, misfit, cell] : column.bad_cells) {
      if (!cell.empty() && (cell.data() < text || &cell.back() >= text + padded.size())) {
        throw nb::value_error("this is not the text that was scanned");
      }
      bad_cells.append(nb::make_tuple(row, misfit, bytes_of(cell.substr(0, 256))));
    }
    const auto offsets = [](Buffer& buffer) { return buffer.size() ? taken(buffer) : nb::none(); };
    columns.append(nb::make_tuple(taken(column.values), offsets(column.text_offsets),
                                  offsets(column.row_offsets), bad_cells));
  }
  return columns;
}

}  // namespace

void bind_csv(nb::module_& m) {
  m.attr("MOST_SPELLINGS") = kMostSpellings;
  nb::enum_<Kind>(m, "Kind", nb::is_arithmetic())
      .value("empty", kEmpty)
      .value("missing", kMissing)
      .value("negative", kNegative)
      .value("integer", kInteger)
      .value("unsigned", kUnsigned)
      .value("huge", kHuge)
      .value("bare_real", kBareReal)
      .value("point_real", kPointReal)
      .value("comma_real", kCommaReal)
      .value("point_group", kPointGroup)
      .value("comma_group", kCommaGroup)
      .value("overflow", kOverflow)
      .value("text", kText)
      .value("past_float32", kPastFloat32)
      .value("grouped", kGrouped)
      .value("nan", kNan)
      .value("zoned_time", kZonedTime)
      .value("local_time", kLocalTime)
      .value("leading_zero", kLeadingZero)
      .value("past_microseconds", kPastMicroseconds)
      .value("currency", kCurrency);
  nb::enum_<Reading>(m, "Reading")
      .value("text", Reading::kText)
      .value("integers", Reading::kIntegers)
      .value("hex", Reading::kHex)
      .value("gapped", Reading::kGapped)
      .value("float32", Reading::kFloat32)
      .value("float64", Reading::kFloat64)
      .value("times", Reading::kTimes)
      .value("fine_times", Reading::kFineTimes)
      .value("truths", Reading::kTruths);
  nb::enum_<Misfit>(m, "Misfit")
      .value("no_value", Misfit::kNoValue)
      .value("out_of_range", Misfit::kOutOfRange)
      .value("inexact", Misfit::kInexact)
      .value("point", Misfit::kPoint)
      .value("width", Misfit::kWidth);
  nb::enum_<Quotes>(m, "Quotes")
      .value("plain", Quotes::kPlain)
      .value("quoting", Quotes::kQuoting)
      .value("doubted", Quotes::kDoubted);
  using Text = std::string;
  nb::class_<Spelling>(m, "Spelling")
      .def(nb::init<bool, Text, std::vector<Text>>(), "decimal_comma"_a, "thousands"_a,
           "missing"_a);
  nb::class_<CsvDialect>(m, "CsvDialect")
      .def(
          nb::init<Text, Quotes, size_t, size_t, bool, Spelling, size_t, bool, std::vector<Text>>(),
          "delimiter"_a, "quotes"_a, "columns"_a, "most_cells"_a, "rest"_a, "spelling"_a,
          "max_record_bytes"_a, "skip_errors"_a, "header"_a);
  nb::class_<ColumnPlan>(m, "ColumnPlan")
      .def(nb::init<size_t, Reading, Text, bool, size_t, int64_t, uint64_t, bool, bool, bool, Text,
                    bool>(),
           "place"_a, "reading"_a, "list"_a, "rest"_a, "width"_a, "least"_a, "most"_a, "exact"_a,
           "commas"_a, "undecided"_a, "pattern"_a, "required"_a);
  nb::class_<CsvScanner>(m, "CsvScanner")
      .def(nb::init<bool>(), "kept_whole"_a)
      .def("scan", scan, "padded"_a.noconvert(), "last"_a, "dialect"_a, "plans"_a)
      .def("take", take, "padded"_a.noconvert());
}
