#include <nanobind/stl/pair.h>

#include <stdexcept>

#include "arrays.h"
#include "packing/orders.h"
#include "packing/units.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using ItemArray = nb::ndarray<nb::numpy, const double, nb::shape<-1, 3>, nb::c_contig>;
using NumberArray = Flat<const int64_t>;

Items items_of(const ItemArray& array) {
  return {reinterpret_cast<const Sides*>(array.data()), array.shape(0)};
}

template <class Work>
auto without_gil(Work work) {
  nb::gil_scoped_release released;
  return work();
}

}  // namespace

NB_MODULE(packing, m) {
  nb::enum_<Rule>(m, "Rule")
      .value("surface", Rule::kSurface)
      .value("least_waste", Rule::kLeastWaste)
      .value("search", Rule::kSearch);
  m.def(
      "choose_sequences",
      [](ItemArray items, NumberArray offsets, Rule rule, NumberArray tries) {
        return to_numpy<int64_t>(without_gil([&] {
          return choose_sequences(items_of(items), span_of(offsets), rule, span_of(tries));
        }));
      },
      "items"_a.noconvert(), "offsets"_a.noconvert(), "rule"_a, "tries"_a.noconvert());
  m.def(
      "score",
      [](ItemArray items, NumberArray offsets, NumberArray orders, NumberArray sequences,
         NumberArray sequence_offsets) {
        return to_numpy<double>(without_gil([&] {
          return score(items_of(items), span_of(offsets), span_of(orders), span_of(sequences),
                       span_of(sequence_offsets));
        }));
      },
      "items"_a.noconvert(), "offsets"_a.noconvert(), "orders"_a.noconvert(),
      "sequences"_a.noconvert(), "sequence_offsets"_a.noconvert());
  m.def(
      "places",
      [](ItemArray items, NumberArray sequence) {
        if (!names_each_once(span_of(sequence), items.shape(0))) {
          throw std::invalid_argument("the sequence must name each item once");
        }
        Bin bin;
        return to_numpy<double>(without_gil(
            [&] { return MeasuredOrder(items_of(items)).places(bin, span_of(sequence)); }));
      },
      "items"_a.noconvert(), "sequence"_a.noconvert());
  m.def(
      "random_orders",
      [](uint64_t key, uint64_t start, uint64_t stop, uint16_t fewest, uint16_t most,
         uint16_t longest) {
        auto made =
            without_gil([&] { return random_orders(key, start, stop, fewest, most, longest); });
        return std::pair(to_numpy<float>(std::move(made.sides)),
                         to_numpy<int64_t>(std::move(made.lengths)));
      },
      "key"_a, "start"_a, "stop"_a, "fewest"_a, "most"_a, "longest"_a);
}
