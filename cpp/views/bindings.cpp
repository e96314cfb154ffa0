#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "views/keys.h"
#include "views/logs.h"
#include "views/marks.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using Bytes = Flat<const uint8_t>;
using Wholes = Flat<const int64_t>;
using Groups = Flat<const uint32_t>;

// The numbers of `count` keys, and how many are absent.
template <class Index, class Keys>
std::pair<Flat<int64_t>, size_t> find(const Index& index, Keys keys, size_t count) {
  Memory numbers = Memory::recycled(count * sizeof(int64_t));
  size_t absent;
  {
    nb::gil_scoped_release release;
    absent = index.find(keys, numbers.as<int64_t>());
  }
  return {to_numpy<int64_t>(std::move(numbers)), absent};
}

}  // namespace

NB_MODULE(views, m) {
  nb::set_leak_warnings(false);  // A forked child never frees what its parent's threads held.
  nb::class_<WholeKeys>(m, "WholeKeys")
      .def(nb::init<uint64_t>(), "small"_a)
      .def_prop_ro("count", &WholeKeys::count)
      .def(
          "add",
          [](WholeKeys& self, const Wholes& keys, const Flat<uint32_t>& numbers) {
            self.add(span_of(keys), span_of(numbers));
          },
          "keys"_a.noconvert(), "numbers"_a.noconvert(), WithoutGil())
      .def(
          "find",
          [](const WholeKeys& self, const Wholes& keys) {
            return find(self, span_of(keys), keys.size());
          },
          "keys"_a.noconvert());
  nb::class_<TextKeys>(m, "TextKeys")
      .def(nb::init<>())
      .def_prop_ro("count", &TextKeys::count)
      .def(
          "add",
          [](TextKeys& self, const Bytes& bytes, const Wholes& offsets,
             const Flat<uint32_t>& numbers) {
            self.add({span_of(bytes), span_of(offsets)}, span_of(numbers));
          },
          "bytes"_a.noconvert(), "offsets"_a.noconvert(), "numbers"_a.noconvert(), WithoutGil())
      .def(
          "find",
          [](const TextKeys& self, const Bytes& bytes, const Wholes& offsets) {
            return find(self, TextColumn{span_of(bytes), span_of(offsets)}, offsets.size() - 1);
          },
          "bytes"_a.noconvert(), "offsets"_a.noconvert());
  m.attr("BITS_PER_MARK") = kBitsPerMark;
  m.def(
      "mark_bits",
      [](const Flat<const uint64_t>& words, const Flat<int64_t>& marks) {
        mark_bits(span_of(words), span_of(marks));
      },
      "words"_a.noconvert(), "marks"_a.noconvert(), WithoutGil());
  m.def(
      "select_marked",
      [](const Flat<const uint64_t>& words, const Wholes& marks, const Wholes& positions,
         const Flat<int64_t>& places) {
        select_marked(span_of(words), span_of(marks), span_of(positions), span_of(places));
      },
      "words"_a.noconvert(), "marks"_a.noconvert(), "positions"_a.noconvert(),
      "places"_a.noconvert(), WithoutGil());
  m.def(
      "k_core",
      [](const std::vector<Groups>& columns, const std::vector<uint32_t>& least,
         const Flat<bool>& kept) {
        std::vector<std::span<const uint32_t>> spans;
        for (const Groups& column : columns) spans.push_back(span_of(column));
        k_core(spans, least, span_of(kept));
      },
      "columns"_a.noconvert(), "least"_a, "kept"_a.noconvert(), WithoutGil());
  m.def(
      "first_fall",
      [](const Groups& groups, const Wholes& times) {
        return first_fall(span_of(groups), span_of(times));
      },
      "groups"_a.noconvert(), "times"_a.noconvert(), WithoutGil());
  m.def(
      "count_later",
      [](const Flat<uint32_t>& groups, const Wholes& times, uint32_t held_out) {
        count_later(span_of(groups), span_of(times), held_out);
      },
      "groups"_a.noconvert(), "times"_a.noconvert(), "held_out"_a, WithoutGil());
  m.def(
      "find_histories",
      [](const Flat<uint32_t>& groups, const Flat<int64_t>& times, bool timed,
         const Flat<const bool>& enters, uint32_t length) {
        return find_histories(span_of(groups), span_of(times), timed, span_of(enters), length);
      },
      "groups"_a.noconvert(), "times"_a.noconvert(), "timed"_a, "enters"_a.noconvert(), "length"_a,
      WithoutGil());
}
