#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "scan/criteo.h"
#include "scan/csv.h"
#include "scan/orders.h"
#include "scan/ratings.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using Bytes = Flat<const uint8_t>;

std::string_view text_of(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Gives the text, the lines of its records, and [(line, reason)].
std::tuple<Flat<uint8_t>, Flat<int64_t>, nb::list> tidy(Bytes text, const std::string& delimiter,
                                                        size_t columns, size_t most_cells) {
  Tidied tidied;
  {
    nb::gil_scoped_release release;
    tidied = tidy_records(text_of(text), delimiter, columns, most_cells);
  }
  nb::list faults;
  for (const auto& [line, reason] : tidied.faults) {
    faults.append(nb::make_tuple(line, nb::bytes(reason.data(), reason.size())));
  }
  return {to_numpy<uint8_t>(std::move(tidied.text)), to_numpy<int64_t>(std::move(tidied.lines)),
          faults};
}

}  // namespace

void bind_delimited(nb::module_& m) {
  m.def("criteo_scanner", criteo_scanner, "real"_a, "id"_a, "delimiter"_a, "fields"_a);
  m.def("ratings_scanner", ratings_scanner, "real"_a, "id"_a, "delimiter"_a, "cells"_a, "scale"_a);
  m.def("named_ratings_scanner", named_ratings_scanner, "real"_a, "id"_a, "delimiter"_a, "names"_a,
        "scales"_a);
  m.def("orders_scanner", orders_scanner, "real"_a, "id"_a, "delimiter"_a, "items"_a);

  nb::enum_<Kind>(m, "Kind", nb::is_arithmetic())
      .value("empty", Kind::kEmpty)
      .value("missing", Kind::kMissing)
      .value("negative", Kind::kNegative)
      .value("integer", Kind::kInteger)
      .value("unsigned", Kind::kUnsigned)
      .value("huge", Kind::kHuge)
      .value("bare_real", Kind::kBareReal)
      .value("point_real", Kind::kPointReal)
      .value("comma_real", Kind::kCommaReal)
      .value("overflow", Kind::kOverflow)
      .value("text", Kind::kText);
  nb::enum_<Reading>(m, "Reading")
      .value("integers", Reading::kIntegers)
      .value("reals", Reading::kReals)
      .value("hex", Reading::kHex);
  m.def(
      "whole_records",
      [](const Bytes& text, const std::string& delimiter, size_t max_record_bytes) {
        return whole_records(text_of(text), delimiter, max_record_bytes);
      },
      "text"_a.noconvert(), "delimiter"_a, "max_record_bytes"_a, WithoutGil());
  m.def(
      "count_lines", [](const Bytes& text) { return count_lines(text_of(text)); },
      "text"_a.noconvert(), WithoutGil());
  m.def("tidy_records", tidy, "text"_a.noconvert(), "delimiter"_a, "columns"_a, "most_cells"_a);
  m.def(
      "read_cells",
      [](const Flat<const int64_t>& offsets, const Bytes& text, Reading reading, bool decimal_comma,
         const Flat<uint8_t>& kinds, const Flat<uint64_t>& bits) {
        read_cells(span_of(offsets), text_of(text), reading, decimal_comma,
                   {reinterpret_cast<Kind*>(kinds.data()), kinds.size()}, span_of(bits));
      },
      "offsets"_a.noconvert(), "text"_a.noconvert(), "reading"_a, "decimal_comma"_a,
      "kinds"_a.noconvert(), "bits"_a.noconvert(), WithoutGil());
}
