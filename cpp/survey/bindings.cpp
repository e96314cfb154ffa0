#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "survey/tally.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using Keys = const Flat<const uint64_t>&;
using Offsets = const Flat<const int64_t>&;

// An array of `make(i)` for each i below `count`, made without the GIL.
template <class T>
Flat<T> tabulated(size_t count, auto make) {
  Memory memory = Memory::recycled(count * sizeof(T));
  {
    nb::gil_scoped_release release;
    T* const out = memory.as<T>().data();
    for (size_t i = 0; i < count; ++i) out[i] = make(i);
  }
  return to_numpy<T>(std::move(memory));
}

template <class Number, class Wide>
void bind_number_keys(nb::module_& m) {
  m.def(
      "number_keys",
      [](const Flat<const Number>& numbers, size_t fields) {
        if (!fields || numbers.size() % fields) throw nb::value_error("a row lacks some fields");
        Memory keys = Memory::recycled(numbers.size() * sizeof(uint64_t));
        {
          nb::gil_scoped_release release;
          keys_by_field<Wide>(span_of(numbers), fields, keys.as<uint64_t>());
        }
        return to_numpy<uint64_t>(std::move(keys));
      },
      "numbers"_a.noconvert(), "fields"_a);
}

template <class Entry, class Row>
void bind_row_keys(nb::module_& m, const char* name, Row row) {
  m.def(
      name,
      [=](const Flat<const Entry>& entries, Offsets offsets) {
        check_offsets(span_of(offsets), entries.size());
        const auto key = [&, at = offsets.data()](size_t i) {
          return key_of(row(entries.data() + at[i], at[i + 1] - at[i]));
        };
        return tabulated<uint64_t>(offsets.size() - 1, key);
      },
      "entries"_a.noconvert(), "offsets"_a.noconvert());
}

// A tally for each field. Their keys come as [fields, rows].
struct Tallies {
  std::vector<Tally> fields;

  std::span<const uint64_t> own(Keys keys, size_t field) const {
    const size_t rows = keys.size() / fields.size();
    return span_of(keys).subspan(field * rows, rows);
  }
};

}  // namespace

NB_MODULE(survey, m) {
  m.attr("MOST_EXACT") = kMostExact;
  bind_number_keys<int64_t, int64_t>(m);
  bind_number_keys<float, double>(m);
  bind_number_keys<double, double>(m);
  bind_row_keys<uint8_t>(m, "text_keys", [](const uint8_t* bytes, size_t size) {
    return std::string_view(reinterpret_cast<const char*>(bytes), size);
  });
  bind_row_keys<uint64_t>(m, "list_keys",
                          [](const uint64_t* keys, size_t size) { return std::span(keys, size); });
  nb::class_<Tallies>(m, "Tallies")
      .def(
          "__init__",
          [](Tallies* self, size_t fields) { new (self) Tallies{std::vector<Tally>(fields)}; },
          "fields"_a)
      .def(
          "add",
          [](Tallies& self, size_t field, Keys keys, int64_t times) {
            std::vector<int64_t> firsts;
            {
              nb::gil_scoped_release release;
              firsts = self.fields.at(field).add(span_of(keys), times);
            }
            return to_numpy<int64_t>(std::move(firsts));
          },
          "field"_a, "keys"_a.noconvert(), "times"_a)
      .def(
          "strike",
          [](Tallies& self, Keys keys) {
            for (size_t field = 0; field < self.fields.size(); ++field)
              self.fields[field].strike(self.own(keys, field));
          },
          "keys"_a.noconvert(), WithoutGil())
      .def(
          "counts",
          [](const Tallies& self, size_t field, Keys keys) {
            const auto count = [&tally = self.fields.at(field), at = keys.data()](size_t i) {
              return tally.count(at[i]);
            };
            return tabulated<int64_t>(keys.size(), count);
          },
          "field"_a, "keys"_a.noconvert())
      .def(
          "gaps", [](const Tallies& self, size_t field) { return self.fields.at(field).gaps(); },
          "field"_a)
      .def(
          "exact", [](const Tallies& self, size_t field) { return self.fields.at(field).exact(); },
          "field"_a)
      .def(
          "distinct",
          [](const Tallies& self, size_t field) { return self.fields.at(field).distinct(); },
          "field"_a);
}
