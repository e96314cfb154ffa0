#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "gather/gather.h"

using namespace feedline;
using namespace nb::literals;

namespace {

// A column's bytes in each chunk, and the size of one item. The caller keeps the arrays alive.
using Column = std::pair<std::vector<Flat<const uint8_t>>, size_t>;

Items items_of(const Column& column) { return {spans_of(column.first), column.second}; }

std::vector<Items> items_of(const std::vector<Column>& columns) {
  std::vector<Items> items;
  for (const Column& column : columns) items.push_back(items_of(column));
  return items;
}

template <class Bound>
void add_spans(Gather& gather, const Flat<const Bound>& spans, const std::vector<Column>& columns) {
  gather.add_spans(span_of(spans), items_of(columns));
}

// NumPy wraps a plain buffer several times faster than it imports an array of nanobind's.
int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const Memory& memory = *nb::inst_ptr<Memory>(self);
  return PyBuffer_FillInfo(view, self, memory.data(), memory.size(), 0, flags);
}

const PyType_Slot kBufferSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {}};

// For each output of the kernel, a flat array of its dtype for each batch.
std::vector<nb::list> take(const Gather& gather, const Flat<const int64_t>& rows,
                           const std::vector<size_t>& cuts, const std::vector<nb::object>& dtypes,
                           size_t most_bytes) {
  std::vector<std::vector<Memory>> batches;
  {
    nb::gil_scoped_release release;
    for (size_t i = 1; i < cuts.size(); ++i) {
      if (cuts[i - 1] > cuts[i] || cuts[i] > rows.size()) throw std::out_of_range("no such cut");
      batches.push_back(
          gather.take(span_of(rows).subspan(cuts[i - 1], cuts[i] - cuts[i - 1]), most_bytes));
    }
  }
  const nb::object from_buffer = nb::module_::import_("numpy").attr("frombuffer");
  std::vector<nb::list> outputs(dtypes.size());
  for (std::vector<Memory>& batch : batches) {
    for (size_t i = 0; i < dtypes.size(); ++i) {
      outputs[i].append(from_buffer(std::move(batch.at(i)), dtypes[i]));
    }
  }
  return outputs;
}

}  // namespace

NB_MODULE(gather, m) {
  nb::set_leak_warnings(false);  // A forked child never frees what its parent's threads held.
  nb::exception<DamagedOffsets>(m, "DamagedOffsets");
  nb::exception<OverBudget>(m, "OverBudget");
  nb::class_<Gather>(m, "Gather")
      .def(nb::init<std::vector<int64_t>>(), "starts"_a)
      .def(
          "add_dense", [](Gather& self, const Column& column) { self.add_dense(items_of(column)); },
          "column"_a.noconvert())
      .def(
          "add_ragged",
          [](Gather& self, const std::vector<Flat<const int64_t>>& offsets,
             const std::vector<Column>& columns) {
            self.add_ragged(spans_of(offsets), items_of(columns));
          },
          "offsets"_a.noconvert(), "columns"_a.noconvert())
      .def("add_spans", &add_spans<uint32_t>, "spans"_a.noconvert(), "columns"_a.noconvert())
      .def("add_spans", &add_spans<int64_t>, "spans"_a.noconvert(), "columns"_a.noconvert())
      .def("take", &take, "rows"_a.noconvert(), "cuts"_a, "dtypes"_a, "most_bytes"_a);
  nb::class_<Memory>(m, "Memory", nb::type_slots(kBufferSlots));
}
