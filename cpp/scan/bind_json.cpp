#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unordered_set.h>
#include <nanobind/stl/vector.h>

#include "scan/bind_buffer.h"
#include "scan/json.h"

using namespace feedline;
using namespace nb::literals;

namespace {

// Gives each key's path, kinds, count and entries, whether its numbers are reals, and its values
// and ends as bytes. A buffer that holds nothing is None.
nb::list take(JsonScanner& scanner) {
  const auto taken = [](Buffer& buffer) {
    return buffer.size() ? nb::cast(take_bytes(buffer)) : nb::none();
  };
  nb::list keys;
  for (JsonKey* key : scanner.found()) {
    const nb::tuple path(nb::cast(JsonScanner::path_of(*key)));
    const uint32_t kinds = key->state.count || !key->parent ? key->state.kinds : 0;
    keys.append(nb::make_tuple(path, kinds, key->state.count, key->state.entries, key->has_reals(),
                               taken(key->values), taken(key->ends)));
  }
  return keys;
}

}  // namespace

void bind_json(nb::module_& m) {
  m.attr("MOST_JSON_KEYS") = kMostJsonKeys;
  m.attr("TOO_MANY_JSON_KEYS") = kTooManyJsonKeys;
  nb::enum_<JsonKind>(m, "JsonKind", nb::is_arithmetic())
      .value("boolean", kJsonBoolean)
      .value("number", kJsonNumber)
      .value("text", kJsonText)
      .value("list", kJsonList)
      .value("object", kJsonObject)
      .value("real", kJsonReal)
      .value("negative", kJsonNegative)
      .value("inexact", kJsonInexact)
      .value("unsigned", kJsonUnsigned);
  m.def("json_kinds_fit", kinds_fit, "kinds"_a);
  nb::class_<JsonScanner, Scanner>(m, "JsonScanner")
      .def(
          "__init__",
          [](JsonScanner* self, std::optional<std::unordered_set<std::string>> wanted,
             bool keep_values, bool skip_errors, bool kept_whole) {
            new (self) JsonScanner({std::move(wanted), keep_values, skip_errors, kept_whole});
          },
          "wanted"_a.none(), "keep_values"_a, "skip_errors"_a, "kept_whole"_a)
      .def("prepare", &JsonScanner::prepare, "known"_a, "may_halve"_a)
      .def("take", take)
      .def("blank_lines", &JsonScanner::blank_lines);
}
