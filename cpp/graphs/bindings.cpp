#include <nanobind/stl/tuple.h>

#include "arrays.h"
#include "graphs/decoding.h"
#include "graphs/neighbours.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using Numbers = Flat<const int64_t>;

std::span<const City> cities_of(const Flat<const double>& xy) {
  return {reinterpret_cast<const City*>(xy.data()), xy.size() / 2};
}

// Gives both ends of all edges, their lengths' bytes, and whether each is on the tour. With
// `inward` the neighbours are the first ends.
std::tuple<Flat<int64_t>, Flat<uint8_t>, Flat<uint8_t>> neighbours(Flat<const double> xy,
                                                                   Numbers offsets, Numbers tours,
                                                                   bool closed, size_t k,
                                                                   size_t edges, bool wide,
                                                                   bool inward) {
  if (edges >> 40) throw std::bad_alloc();
  Memory ends = Memory::recycled(16 * edges), lengths = Memory::recycled((wide ? 8 : 4) * edges);
  Memory on_tour = Memory::recycled(tours.size() ? edges : 0);
  const auto fill = [&]<class Real>(std::span<Real> length) {
    nb::gil_scoped_release release;
    const auto both = ends.as<int64_t>();
    Edges<Real> found{both.first(edges), both.last(edges), length, on_tour.as<uint8_t>()};
    if (inward) std::swap(found.from, found.to);
    nearest_neighbours(cities_of(xy), span_of(offsets), span_of(tours), closed, k, found);
  };
  wide ? fill(lengths.as<double>()) : fill(lengths.as<float>());
  return {to_numpy<int64_t>(std::move(ends)), to_numpy<uint8_t>(std::move(lengths)),
          to_numpy<uint8_t>(std::move(on_tour))};
}

Flat<int64_t> decoded(Flat<const double> xy, Numbers offsets, Numbers from, Numbers to,
                      Flat<const double> scores, bool two_opt) {
  std::vector<int64_t> tours;
  {
    nb::gil_scoped_release release;
    tours = decode(cities_of(xy), span_of(offsets), span_of(from), span_of(to), span_of(scores),
                   two_opt);
  }
  return to_numpy<int64_t>(std::move(tours));
}

}  // namespace

NB_MODULE(graphs, m) {
  m.def("neighbours", neighbours, "xy"_a.noconvert(), "offsets"_a.noconvert(),
        "tours"_a.noconvert(), "closed"_a, "k"_a, "edges"_a, "wide"_a, "inward"_a);
  m.def("decode", decoded, "xy"_a.noconvert(), "offsets"_a.noconvert(), "starts"_a.noconvert(),
        "ends"_a.noconvert(), "scores"_a.noconvert(), "two_opt"_a);
}
