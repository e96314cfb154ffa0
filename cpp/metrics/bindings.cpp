#include <nanobind/stl/tuple.h>

#include "arrays.h"
#include "metrics/ranks.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using Lists = std::tuple<Flat<const int64_t>, Flat<const int64_t>, Flat<const double>>;

ScoredItems scored(const Lists& lists) {
  const auto& [offsets, items, scores] = lists;
  return {span_of(offsets), span_of(items), span_of(scores)};
}

template <class Score>
void bind_count(nb::module_& m) {
  m.def(
      "count_at_least",
      [](const Flat<const Score>& scores, size_t width, const Lists& own,
         const Flat<int64_t>& counts) {
        return count_at_least(span_of(scores), width, scored(own), span_of(counts));
      },
      "scores"_a.noconvert(), "width"_a, "own"_a.noconvert(), "counts"_a.noconvert(), WithoutGil());
}

}  // namespace

NB_MODULE(metrics, m) {
  bind_count<float>(m);
  bind_count<double>(m);
  m.def(
      "settle_ranks",
      [](const Lists& own, const Lists& excluded, const Flat<int64_t>& counts) {
        settle_ranks(scored(own), scored(excluded), span_of(counts));
      },
      "own"_a.noconvert(), "excluded"_a.noconvert(), "counts"_a.noconvert(), WithoutGil());
}
