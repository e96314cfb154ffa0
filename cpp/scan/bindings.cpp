#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <unordered_map>

#include "scan/bind_buffer.h"
#include "scan/entries.h"
#include "scan/pointer.h"
#include "scan/routes.h"
#include "scan/slots.h"
#include "scan/vector_code.h"
#include "scan/writer.h"

using namespace feedline;
using namespace nb::literals;

void bind_delimited(nb::module_& m);
void bind_json(nb::module_& m);

namespace {

using Numbers = nb::ndarray<nb::numpy, nb::ro, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using PartArguments = std::tuple<std::vector<std::tuple<std::string, Numbers, std::string>>,
                                 std::optional<Flat<const int64_t>>, std::optional<std::string>>;

// In the order of Type.
constexpr std::array kDtypes = {nb::dtype<int32_t>(), nb::dtype<int64_t>(), nb::dtype<uint64_t>(),
                                nb::dtype<float>(), nb::dtype<double>()};
constexpr const char* kCodes[] = {"i4", "i8", "u8", "f4", "f8"};

Type type_of(const Numbers& numbers) {
  for (size_t type = 0; type < kDtypes.size(); ++type) {
    if (numbers.dtype() == kDtypes[type]) return static_cast<Type>(type);
  }
  throw nb::type_error("numbers of this dtype cannot be written");
}

nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

nb::object take_array(Column& column) {
  const char* dtype = kCodes[static_cast<int>(column.type)];
  nb::object array = nb::cast(take_bytes(column.buffer)).attr("view")(dtype);
  return column.width ? array.attr("reshape")(-1, column.width) : array;
}

// Gives [(name, values, offsets or None)], the count of lines, and the faults.
std::tuple<nb::list, size_t, nb::list> scan(Scanner& scanner, Flat<const uint8_t> padded,
                                            size_t max_line_bytes, bool skip_errors,
                                            bool completed) {
  Scanned scanned;
  {
    nb::gil_scoped_release release;
    const std::span text(reinterpret_cast<const char*>(padded.data()), padded.size());
    scanned = scanner.scan(text, max_line_bytes, skip_errors, completed);
  }
  nb::list columns, faults;
  for (const auto& [line, row, offset, what] : scanned.faults) {
    faults.append(nb::make_tuple(line, row, offset, bytes_of(what.reason), what.fatal));
    if (what.fatal) return {columns, scanned.lines, faults};
  }
  std::unordered_map<const Column*, nb::object> offsets = {{nullptr, nb::none()}};
  for (Column& column : scanner.columns()) {
    if (column.hidden) continue;
    nb::object array = take_array(column);
    if (column.name.empty()) {
      offsets[&column] = array;
    } else {
      columns.append(nb::make_tuple(column.name, array, offsets.at(column.offsets)));
    }
  }
  return {columns, scanned.lines, faults};
}

Flat<uint8_t> write_parts(const std::vector<PartArguments>& arguments, size_t rows, bool indent,
                          bool mark_reals) {
  std::vector<LinePart> parts;
  for (const auto& [cells, offsets, lead] : arguments) {
    LinePart& part = parts.emplace_back();
    for (const auto& [before, numbers, after] : cells) {
      const std::span bytes(static_cast<const std::byte*>(numbers.data()), numbers.nbytes());
      part.cells.push_back({before, type_of(numbers), bytes, after});
    }
    if (offsets) part.offsets = span_of(*offsets);
    part.lead = lead;
  }
  Buffer text;
  {
    nb::gil_scoped_release release;
    text = write_lines(parts, rows, {indent, mark_reals});
  }
  return take_bytes(text);
}

}  // namespace

NB_MODULE(scan, m) {
  m.attr("PADDING") = kPadding;
  m.attr("MOST_SLOTS") = kMostSlots;
  nb::enum_<Type>(m, "Type")
      .value("int32", Type::kInt32)
      .value("int64", Type::kInt64)
      .value("uint64", Type::kUint64)
      .value("float32", Type::kFloat32)
      .value("float64", Type::kFloat64);
  nb::class_<Scanner>(m, "Scanner")
      .def("keep_blocks_apart", &Scanner::keep_blocks_apart)
      .def("scan", scan, "padded"_a.noconvert(), "max_line_bytes"_a, "skip_errors"_a,
           "completed"_a = false);
  m.def("allow_vector_code", allow_vector_code, "allowed"_a);
  m.def("write_lines", write_parts, "parts"_a.noconvert(), "rows"_a, "indent"_a, "mark_reals"_a);

  nb::enum_<Matrix>(m, "Matrix")
      .value("no", Matrix::kNo)
      .value("filled_rows", Matrix::kFilledRows)
      .value("any_rows", Matrix::kAnyRows);
  nb::enum_<IndentedWeights>(m, "IndentedWeights")
      .value("refused", IndentedWeights::kRefused)
      .value("allowed", IndentedWeights::kAllowed)
      .value("on_all_rows", IndentedWeights::kOnAllRows);
  m.def(
      "libsvm_scanner",
      [](Type real, Type id, Type label, bool multilabel, bool binary,
         std::optional<uint64_t> features, std::optional<uint64_t> labels, IndentedWeights weights,
         Matrix matrix) {
        return libsvm_scanner(real, id,
                              {label, multilabel, binary, features, labels, weights, matrix});
      },
      "real"_a, "id"_a, "label"_a, "multilabel"_a, "binary"_a, "features"_a.none(),
      "labels"_a.none(), "weights"_a, "matrix"_a);
  nb::exception<BlockTooWide>(m, "BlockTooWide");
  m.def(
      "slots_scanner",
      [](Type real, Type id, const std::vector<std::tuple<std::string, bool, size_t>>& listed,
         std::optional<uint64_t> fill, bool value_first, bool counted) {
        SlotsOptions options{{}, fill, value_first, counted};
        for (const auto& [name, dense, width] : listed)
          options.listed.push_back({name, dense, width});
        return slots_scanner(real, id, options);
      },
      "real"_a, "id"_a, "listed"_a, "fill"_a.none(), "value_first"_a, "counted"_a);
  nb::enum_<TourCheck>(m, "TourCheck")
      .value("tsp", TourCheck::kAllCities)
      .value("hull", TourCheck::kSomeCities)
      .value("unchecked", TourCheck::kUnchecked);
  m.def("pointer_scanner", pointer_scanner, "real"_a, "id"_a, "tours"_a, "labelled"_a);
  m.def("routes_scanner", routes_scanner, "real"_a, "id"_a, "checked"_a, "labelled"_a);
  m.def("libffm_scanner", libffm_scanner, "real"_a, "id"_a);
  m.def("ipinyou_scanner", ipinyou_scanner, "real"_a, "id"_a);
  bind_delimited(m);
  bind_json(m);
}
