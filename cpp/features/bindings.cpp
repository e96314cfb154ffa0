#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "features/dictionary.h"
#include "features/hash.h"
#include "features/reals.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using Integers = const Flat<const int64_t>&;

// Both read one value of a request, in which None is missing, and say whether it was plain.
bool read_key(PyObject* value, int64_t& key) {
  int overflow = 0;
  if (value != Py_None && !PyLong_CheckExact(value)) return false;
  key = value == Py_None ? -1 : PyLong_AsLongLongAndOverflow(value, &overflow);
  return !overflow;
}

bool read_key(PyObject* value, std::string_view& key) {
  if (value == Py_None) return true;
  if (!PyUnicode_CheckExact(value)) return false;
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(value, &size);
  if (bytes)
    key = {bytes, size_t(size)};
  else
    PyErr_Clear();
  return bytes;
}

// Writes the ids of a list of plain values to `out`, int32 or int64, or else returns false. It
// keeps the GIL, which guards the list, and takes a bare buffer, which is the quickest to get.
template <class Tokens>
bool find_listed(const IdTable<Tokens>& self, nb::list values, nb::handle out) {
  std::vector<typename Tokens::Key> keys(values.size());
  for (size_t i = 0; i < keys.size(); ++i)
    if (!read_key(PyList_GetItem(values.ptr(), i), keys[i])) return false;
  Py_buffer view;
  if (PyObject_GetBuffer(out.ptr(), &view, PyBUF_WRITABLE)) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> held(&view, PyBuffer_Release);
  if (view.itemsize == 8)
    self.find(keys, std::span(static_cast<int64_t*>(view.buf), view.len / 8));
  else
    self.find(keys, std::span(static_cast<int32_t*>(view.buf), view.len / 4));
  return true;
}

template <class Tokens>
void bind_id_table(nb::module_& m, const char* name) {
  using Self = IdTable<Tokens>;
  nb::class_<Self>(m, name)
      .def(
          "__init__",
          [](Self* self, const Tokens& values, Integers starts, bool is_signed) {
            new (self) Self(values, span_of(starts), is_signed);
          },
          "values"_a, "starts"_a.noconvert(), "is_signed"_a, nb::keep_alive<1, 2>(), WithoutGil())
      .def(
          "find",
          [](const Self& self, const Tokens& tokens, const Flat<uint32_t>& out) {
            self.find(tokens, span_of(out));
          },
          "tokens"_a, "out"_a.noconvert(), WithoutGil())
      .def("start_from", &Self::start_from, "earlier"_a, WithoutGil())
      .def("find_listed", &find_listed<Tokens>, "values"_a, "out"_a);
}

// `ranked` gives the numbers, and the values: integers, or the ends of texts and their bytes.
template <class Tokens>
void bind_dictionary(nb::module_& m, const char* name) {
  using Self = Dictionary<Tokens>;
  const auto ranked = [](Self& self, size_t field, int64_t least, bool is_signed) {
    std::vector<int64_t> numbers, values;
    std::string bytes;
    {
      nb::gil_scoped_release release;
      for (const auto& [key, number] : self.ranked(field, least, is_signed)) {
        numbers.push_back(number);
        if constexpr (std::is_same_v<Tokens, Texts>)
          values.push_back((bytes += key).size());
        else
          values.push_back(key);
      }
    }
    return std::tuple(to_numpy<int64_t>(std::move(numbers)), to_numpy<int64_t>(std::move(values)),
                      to_numpy<uint8_t>(std::move(bytes)));
  };
  nb::class_<Self>(m, name)
      .def(nb::init<size_t>(), "fields"_a)
      .def("count", &Self::count, "tokens"_a, WithoutGil())
      .def(
          "add",
          [](Self& self, size_t field, const Tokens& tokens, Integers numbers) {
            self.add(field, tokens, span_of(numbers));
          },
          "field"_a, "tokens"_a, "numbers"_a.noconvert(), WithoutGil())
      .def(
          "withdraw",
          [](Self& self, size_t field, const IdTable<Tokens>& known, const Flat<int64_t>& numbers) {
            self.withdraw(field, known, span_of(numbers));
          },
          "field"_a, "known"_a, "numbers"_a.noconvert(), WithoutGil())
      .def("__len__", &Self::size)
      .def("totals", &Self::totals, "field"_a, "is_signed"_a, WithoutGil())
      .def("ranked", ranked, "field"_a, "least"_a, "is_signed"_a);
}

template <class Real>
void bind_log1p(nb::module_& m) {
  m.def(
      "log1p_counts",
      [](const Flat<const Real>& values, const Flat<float>& out) {
        log1p_counts(span_of(values), span_of(out));
      },
      "values"_a.noconvert(), "out"_a.noconvert(), WithoutGil());
}

}  // namespace

NB_MODULE(features, m) {
  nb::class_<Numbers>(m, "Numbers")
      .def(
          "__init__",
          [](Numbers* self, Integers values, bool is_signed) {
            new (self) Numbers{span_of(values), is_signed};
          },
          "values"_a.noconvert(), "is_signed"_a, nb::keep_alive<1, 2>());
  nb::class_<Texts>(m, "Texts")
      .def(
          "__init__",
          [](Texts* self, const Flat<const uint8_t>& bytes, Integers offsets) {
            new (self) Texts(span_of(offsets), span_of(bytes));
          },
          "bytes"_a.noconvert(), "offsets"_a.noconvert(), nb::keep_alive<1, 2>(),
          nb::keep_alive<1, 3>());
  bind_id_table<Numbers>(m, "NumberIds");
  bind_id_table<Texts>(m, "TextIds");
  bind_dictionary<Numbers>(m, "NumberDictionary");
  bind_dictionary<Texts>(m, "TextDictionary");
  m.def(
      "hash_tokens",
      [](const std::variant<Numbers, Texts>& tokens, const std::vector<std::string>& prefixes,
         bool hex, uint64_t buckets, bool chained, const Flat<uint32_t>& out) {
        hash_tokens(tokens, prefixes, hex, buckets, chained, span_of(out));
      },
      "tokens"_a, "prefixes"_a, "hex"_a, "buckets"_a, "chained"_a, "out"_a.noconvert(),
      WithoutGil());
  m.attr("DIGITS") = kDigits;
  m.def(
      "add_exactly",
      [](const Flat<const double>& values, const Flat<int64_t>& sums) {
        add_exactly(span_of(values), span_of(sums));
      },
      "values"_a.noconvert(), "sums"_a.noconvert(), WithoutGil());
  bind_log1p<float>(m);
  bind_log1p<double>(m);
}
