#include "arrays.h"
#include "vrp/measure.h"

using namespace feedline;
using namespace feedline::vrp;
using namespace nb::literals;

using Reals = Flat<const double>;
using Numbers = Flat<const int64_t>;

NB_MODULE(vrp, m) {
  m.attr("RELATIVE_SLACK") = kRelativeSlack;
  m.attr("MOST_SLACK") = kMostSlack;
  nb::enum_<Legs>(m, "Legs")
      .value("EXACT", Legs::kExact)
      .value("EUC_2D", Legs::kNearest)
      .value("CEIL_2D", Legs::kUp)
      .value("EUC_2D_1", Legs::kTenths)
      .value("EXPLICIT", Legs::kMatrix);
  nb::enum_<Breach>(m, "Breach")
      .value("none", Breach::kNone)
      .value("unknown", Breach::kUnknown)
      .value("repeated", Breach::kRepeated)
      .value("missed", Breach::kMissed)
      .value("load", Breach::kLoad)
      .value("late", Breach::kLate)
      .value("long", Breach::kLong);
  // Fills `lengths`, and `verdicts` with a breach and a node for each.
  m.def(
      "measure",
      [](Legs legs, const Reals& places, const Numbers& offsets, const Reals& demand,
         const Reals& window, const Reals& service, const Reals& capacity, const Reals& max_length,
         const Numbers& nodes, const Numbers& node_offsets, const Flat<double>& lengths,
         const Flat<int64_t>& verdicts) {
        measure({legs, span_of(places), span_of(offsets), span_of(demand), span_of(window),
                 span_of(service), span_of(capacity), span_of(max_length)},
                span_of(nodes), span_of(node_offsets), span_of(lengths),
                {reinterpret_cast<Verdict*>(verdicts.data()), verdicts.size() / 2});
      },
      "legs"_a, "places"_a.noconvert(), "offsets"_a.noconvert(), "demand"_a.noconvert(),
      "window"_a.noconvert(), "service"_a.noconvert(), "capacity"_a.noconvert(),
      "max_length"_a.noconvert(), "nodes"_a.noconvert(), "node_offsets"_a.noconvert(),
      "lengths"_a.noconvert(), "verdicts"_a.noconvert(), WithoutGil());
}
