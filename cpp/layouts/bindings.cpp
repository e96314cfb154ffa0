#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "layouts/layouts.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using In = const Flat<const int64_t>&;
using Out = const Flat<int64_t>&;
template <class... Type>
using Shaped = nb::ndarray<nb::numpy, Type..., nb::c_contig, nb::device::cpu>;
// The values and offsets of a batch, and the rectangle, lengths and mask to fill.
using PadBatch =
    std::tuple<Shaped<nb::ro>, Flat<const int64_t>, Shaped<>, Flat<int64_t>, Shaped<bool>>;

void pad_batches(const std::vector<PadBatch>& batches, size_t item_bytes, size_t kept,
                 bool keep_last, bool left, const std::optional<nb::bytes>& terminal,
                 bool zero_filling) {
  Padding padding{item_bytes, kept, keep_last, left, {}, zero_filling};
  if (terminal)
    padding.terminal.emplace(static_cast<const uint8_t*>(terminal->data()), terminal->size());
  // Getting the GIL back from another thread takes longer than a few small batches do.
  size_t bytes = 0;
  for (const auto& [values, offsets, out, lengths, mask] : batches) bytes += out.nbytes();
  std::optional<nb::gil_scoped_release> release;
  if (bytes > 256 << 10) release.emplace();
  for (const auto& [values, offsets, out, lengths, mask] : batches) {
    pad({static_cast<const uint8_t*>(values.data()), values.nbytes()}, span_of(offsets), padding,
        {static_cast<uint8_t*>(out.data()), out.nbytes()}, span_of(lengths),
        {mask.data(), mask.size()});
  }
}

template <class Real>
void bind_sparse(nb::module_& m) {
  using Reals = const Flat<const Real>&;
  using OutReals = const Flat<Real>&;
  static constexpr auto sparse = [](In ids, Reals values, In offsets) {
    return Sparse<Real>{span_of(ids), span_of(values), span_of(offsets)};
  };
  const auto def = [&](const char* name, auto kernel, auto... more) {
    m.def(name, kernel, "ids"_a.noconvert(), "values"_a.noconvert(), "offsets"_a.noconvert(),
          more.noconvert()..., WithoutGil());
  };
  def(
      "sum_repeats",
      [](In ids, Reals values, In offsets, Out out_ids, OutReals out_values, Out out_offsets) {
        sparse(ids, values, offsets)
            .sum_repeats(span_of(out_ids), span_of(out_values), span_of(out_offsets));
      },
      "out_ids"_a, "out_values"_a, "out_offsets"_a);
  def(
      "scatter",
      [](In ids, Reals values, In offsets, OutReals out, bool add) {
        sparse(ids, values, offsets).scatter(span_of(out), add);
      },
      "out"_a, "add"_a);
  def(
      "split",
      [](In ids, Reals values, In offsets, In runs, Out starts, Out places, OutReals out_values,
         Out out_offsets) {
        return sparse(ids, values, offsets)
            .split(span_of(runs), span_of(starts), span_of(places), span_of(out_values),
                   span_of(out_offsets));
      },
      "runs"_a, "starts"_a, "places"_a, "out_values"_a, "out_offsets"_a);
}

}  // namespace

NB_MODULE(layouts, m) {
  m.def(
      "longest_row",
      [](In offsets, size_t entries) { return longest_row(span_of(offsets), entries); },
      "offsets"_a.noconvert(), "entries"_a);
  m.def("pad", &pad_batches, "batches"_a.noconvert(), "item_bytes"_a, "kept"_a, "keep_last"_a,
        "left"_a, "terminal"_a.none(), "zero_filling"_a);
  m.def(
      "ids_rise", [](In ids, In offsets) { return ids_rise(span_of(ids), span_of(offsets)); },
      "ids"_a.noconvert(), "offsets"_a.noconvert(), WithoutGil());
  m.def(
      "first_outside", [](In ids, int64_t largest) { return first_outside(span_of(ids), largest); },
      "ids"_a.noconvert(), "largest"_a, WithoutGil());
  m.def(
      "coordinates",
      [](In ids, In offsets, Out out) {
        coordinates(span_of(ids), span_of(offsets), span_of(out));
      },
      "ids"_a.noconvert(), "offsets"_a.noconvert(), "out"_a.noconvert(), WithoutGil());
  m.attr("FIELD_GAP") = kFieldGap;
  bind_sparse<float>(m);
  bind_sparse<double>(m);
}
