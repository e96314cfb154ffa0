#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "gather/gather.h"

using namespace feedline;
using namespace nb::literals;

namespace {

// A column's bytes in each chunk, and the size of one item. The caller keeps the arrays alive.
using Column = std::pair<std::vector<Flat<const uint8_t>>, size_t>;

template <class T>
std::vector<std::span<T>> spans_of(const std::vector<Flat<T>>& arrays) {
  std::vector<std::span<T>> spans;
  for (const Flat<T>& array : arrays) spans.push_back(span_of(array));
  return spans;
}

Items items_of(const Column& column) { return {spans_of(column.first), column.second}; }

}  // namespace

NB_MODULE(gather, m) {
  nb::exception<DamagedOffsets>(m, "DamagedOffsets");
  nb::class_<Gather>(m, "Gather")
      .def(nb::init<std::vector<int64_t>>(), "starts"_a)
      .def(
          "add_dense", [](Gather& self, const Column& column) { self.add_dense(items_of(column)); },
          "column"_a.noconvert())
      .def(
          "add_ragged",
          [](Gather& self, const std::vector<Flat<const int64_t>>& offsets,
             const std::vector<Column>& columns) {
            std::vector<Items> items;
            for (const Column& column : columns) items.push_back(items_of(column));
            self.add_ragged(spans_of(offsets), std::move(items));
          },
          "offsets"_a.noconvert(), "columns"_a.noconvert())
      .def(
          "take",
          [](const Gather& self, Flat<const int64_t> rows) {
            std::vector<Memory> taken;
            {
              nb::gil_scoped_release release;
              taken = self.take(span_of(rows));
            }
            std::vector<Flat<uint8_t>> arrays;
            for (Memory& memory : taken) arrays.push_back(to_numpy<uint8_t>(std::move(memory)));
            return arrays;
          },
          "rows"_a.noconvert());
}
