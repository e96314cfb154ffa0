#include <nanobind/stl/tuple.h>

#include "arrays.h"
#include "graphs/neighbours.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using Numbers = Flat<const int64_t>;

// Gives both ends of all edges, their lengths' bytes, and whether each is on the tour.
std::tuple<Flat<int64_t>, Flat<uint8_t>, Flat<uint8_t>> neighbours(Flat<const double> xy,
                                                                   Numbers offsets, Numbers tours,
                                                                   size_t k, size_t edges,
                                                                   bool wide) {
  if (edges >> 40) throw std::bad_alloc();
  Memory ends = Memory::recycled(16 * edges), lengths = Memory::recycled((wide ? 8 : 4) * edges);
  Memory on_tour = Memory::recycled(tours.size() ? edges : 0);
  const auto fill = [&]<class Real>(std::span<Real> length) {
    nb::gil_scoped_release release;
    const auto both = ends.as<int64_t>();
    nearest_neighbours<Real>({reinterpret_cast<const City*>(xy.data()), xy.size() / 2},
                             span_of(offsets), span_of(tours), k,
                             {both.first(edges), both.last(edges), length, on_tour.as<uint8_t>()});
  };
  wide ? fill(lengths.as<double>()) : fill(lengths.as<float>());
  return {to_numpy<int64_t>(std::move(ends)), to_numpy<uint8_t>(std::move(lengths)),
          to_numpy<uint8_t>(std::move(on_tour))};
}

}  // namespace

NB_MODULE(graphs, m) {
  m.def("neighbours", neighbours, "xy"_a.noconvert(), "offsets"_a.noconvert(),
        "tours"_a.noconvert(), "k"_a, "edges"_a, "wide"_a);
}
