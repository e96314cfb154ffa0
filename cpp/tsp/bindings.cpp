#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "arrays.h"
#include "tsp/batches.h"
#include "tsp/drawing.h"

using namespace feedline;
using namespace feedline::tsp;
using namespace nb::literals;

namespace {

// Runs `solve` without the GIL, which it takes now and then for Ctrl-C and for `poll` to raise.
auto solved(const nb::callable& poll, auto solve) {
  Deadline deadline([&poll] {
    nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals()) throw nb::python_error();
    poll();
  });
  Solutions found;
  {
    nb::gil_scoped_release released;
    found = solve(deadline);
  }
  return std::tuple(
      to_numpy<int64_t>(std::move(found.tours)), to_numpy<double>(std::move(found.lengths)),
      to_numpy<double>(std::move(found.lower_bounds)), to_numpy<bool>(std::move(found.proved)));
}

}  // namespace

NB_MODULE(tsp, m) {
  m.attr("MOST_CITIES") = kMostCities;
  nb::enum_<Metric>(m, "Metric")
      .value("EXACT", Metric::kExact)
      .value("EUC_2D", Metric::kNearest)
      .value("CEIL_2D", Metric::kCeiling)
      .value("ATT", Metric::kAtt);
  nb::enum_<Distribution>(m, "Distribution")
      .value("uniform", Distribution::kUniform)
      .value("clustered", Distribution::kClustered)
      .value("gaussian", Distribution::kGaussian);
  m.def(
      "solve_points",
      [](Flat<const double> xy, Flat<const int64_t> offsets, Metric metric, double effort,
         double seconds, nb::callable poll) {
        return solved(poll, [&](Deadline& deadline) {
          return solve_all({span_of(xy), span_of(offsets)}, metric, effort, seconds, deadline);
        });
      },
      "xy"_a.noconvert(), "offsets"_a.noconvert(), "metric"_a, "effort"_a, "seconds"_a, "poll"_a);
  m.def(
      "solve_lone",
      [](Flat<const double> xy, double effort, double seconds) {
        Deadline deadline([] {
          nb::gil_scoped_acquire held;
          if (PyErr_CheckSignals()) throw nb::python_error();
        });
        Solutions found;
        {
          nb::gil_scoped_release released;
          deadline.restart(seconds);
          found.add(solve_points(span_of(xy), Metric::kExact, effort, deadline));
        }
        return std::tuple(to_numpy<int64_t>(std::move(found.tours)), found.lengths[0],
                          found.lower_bounds[0], bool(found.proved[0]));
      },
      "xy"_a.noconvert(), "effort"_a, "seconds"_a);
  m.def(
      "solve_matrix",
      [](Flat<const double> matrix, int cities, double effort, double seconds, nb::callable poll) {
        return solved(poll, [&](Deadline& deadline) {
          Solutions found;
          deadline.restart(seconds);
          found.add(solve_matrix(span_of(matrix), cities, effort, deadline));
          return found;
        });
      },
      "matrix"_a.noconvert(), "cities"_a, "effort"_a, "seconds"_a, "poll"_a);
  m.def(
      "draw",
      [](uint64_t key, Flat<const int64_t> numbers, int fewest, int most,
         Distribution distribution) {
        Drawn drawn;
        {
          nb::gil_scoped_release released;
          drawn = draw(key, span_of(numbers), fewest, most, distribution);
        }
        return std::pair(to_numpy<float>(std::move(drawn.xy)),
                         to_numpy<int64_t>(std::move(drawn.offsets)));
      },
      "key"_a, "numbers"_a.noconvert(), "fewest"_a, "most"_a, "distribution"_a);
  m.def(
      "measure",
      [](Flat<const double> xy, Flat<const int64_t> offsets, Flat<const int64_t> tours,
         Flat<const int64_t> tour_offsets) {
        std::vector<double> lengths;
        {
          nb::gil_scoped_release released;
          lengths = measure({span_of(xy), span_of(offsets)}, span_of(tours), span_of(tour_offsets));
        }
        return to_numpy<double>(std::move(lengths));
      },
      "xy"_a.noconvert(), "offsets"_a.noconvert(), "tours"_a.noconvert(),
      "tour_offsets"_a.noconvert());
}
