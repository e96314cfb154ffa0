#include "arrays.h"
#include "sampling/negatives.h"

using namespace feedline;
using namespace nb::literals;

using Ints = Flat<const int64_t>;

NB_MODULE(sampling, m) {
  m.def(
      "place_seen",
      [](const Ints& groups, const Ints& values, const Flat<int64_t>& next,
         const Flat<uint32_t>& seen) {
        place_seen(span_of(groups), span_of(values), span_of(next), span_of(seen));
      },
      "groups"_a.noconvert(), "values"_a.noconvert(), "next"_a.noconvert(), "seen"_a.noconvert(),
      WithoutGil());
  m.def(
      "sort_seen",
      [](const Flat<int64_t>& offsets, const Flat<uint32_t>& seen) {
        sort_seen(span_of(offsets), span_of(seen));
      },
      "offsets"_a.noconvert(), "seen"_a.noconvert(), WithoutGil());
  m.def(
      "weigh_seen",
      [](const Ints& offsets, const Flat<const uint32_t>& seen, const Ints& edges,
         const Flat<int64_t>& free_before) {
        weigh_seen(span_of(offsets), span_of(seen), span_of(edges), span_of(free_before));
      },
      "offsets"_a.noconvert(), "seen"_a.noconvert(), "edges"_a.noconvert(),
      "free_before"_a.noconvert(), WithoutGil());
  m.def(
      "draw_negatives",
      [](const Ints& ids, const Ints& edges, const Ints& offsets, const Flat<const uint32_t>& seen,
         const Ints& free_before, const Ints& own_ids, const Ints& groups, const Ints& places,
         const Ints& within, uint64_t key, bool distinct, const Flat<int64_t>& out) {
        return draw_negatives(
            {span_of(ids), span_of(edges), span_of(offsets), span_of(seen), span_of(free_before)},
            {span_of(own_ids), span_of(groups), span_of(places), span_of(within)}, key, distinct,
            span_of(out));
      },
      "ids"_a.noconvert(), "edges"_a.noconvert(), "offsets"_a.noconvert(), "seen"_a.noconvert(),
      "free_before"_a.noconvert(), "own_ids"_a.noconvert(), "groups"_a.noconvert(),
      "places"_a.noconvert(), "within"_a.noconvert(), "key"_a, "distinct"_a, "out"_a.noconvert(),
      WithoutGil());
}
