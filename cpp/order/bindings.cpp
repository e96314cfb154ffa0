#include "arrays.h"
#include "order/mixing.h"
#include "order/permutation.h"
#include "order/radix.h"
#include "order/selection.h"
#include "order/shuffles.h"
#include "random.h"

using namespace feedline;
using namespace nb::literals;

NB_MODULE(order, m) {
  m.attr("WORDS_PER_COUNT") = kWordsPerCount;
  m.attr("RUN_ROWS") = kRunRows;
  m.def("derive", &derive, "key"_a, "number"_a);
  m.def(
      "permute",
      [](const Flat<int64_t>& positions, uint64_t size, uint64_t key) {
        Permutation(size, key).apply(span_of(positions));
      },
      "positions"_a.noconvert(), "size"_a, "key"_a, WithoutGil());
  m.def(
      "sort_words", [](const Flat<uint64_t>& words) { sort_words(span_of(words)); },
      "words"_a.noconvert(), WithoutGil());
  m.def(
      "count_bits",
      [](const Flat<const uint64_t>& words, const Flat<int64_t>& counts) {
        count_bits(span_of(words), span_of(counts));
      },
      "words"_a.noconvert(), "counts"_a.noconvert(), WithoutGil());
  m.def(
      "select_bits",
      [](const Flat<const uint64_t>& words, const Flat<const int64_t>& counts,
         const Flat<int64_t>& positions) {
        select_bits(span_of(words), span_of(counts), span_of(positions));
      },
      "words"_a.noconvert(), "counts"_a.noconvert(), "positions"_a.noconvert(), WithoutGil());
  m.def(
      "select_share",
      [](const Flat<const int64_t>& sizes, size_t part, uint64_t key,
         const Flat<int64_t>& positions) {
        select_share(span_of(sizes), part, key, span_of(positions));
      },
      "sizes"_a.noconvert(), "part"_a, "key"_a, "positions"_a.noconvert(), WithoutGil());
  m.def(
      "draw",
      [](const Flat<int64_t>& places, uint64_t bound, uint64_t key) {
        draw(span_of(places), bound, key);
      },
      "places"_a.noconvert(), "bound"_a, "key"_a, WithoutGil());
  m.def(
      "permute_between",
      [](const Flat<const int64_t>& edges, uint64_t key, const Flat<int64_t>& places) {
        permute_between(span_of(edges), key, span_of(places));
      },
      "edges"_a.noconvert(), "key"_a, "places"_a.noconvert(), WithoutGil());
  m.def(
      "mix_rows",
      [](const Flat<const int64_t>& weights, const Flat<const int64_t>& children,
         const Flat<const int64_t>& offsets, const Flat<const int64_t>& members, uint64_t key,
         uint64_t first, const Flat<int64_t>& places) {
        mix_rows({span_of(weights), span_of(children), span_of(offsets), span_of(members)}, key,
                 first, span_of(places));
      },
      "weights"_a.noconvert(), "children"_a.noconvert(), "offsets"_a.noconvert(),
      "members"_a.noconvert(), "key"_a, "first"_a, "places"_a.noconvert(), WithoutGil());
  nb::class_<MovingWindow>(m, "MovingWindow")
      .def(nb::init<int64_t, int64_t, int64_t, uint64_t>(), "rows"_a, "block_rows"_a, "window"_a,
           "key"_a)
      .def("block_start", &MovingWindow::block_start, "slot"_a)
      .def(
          "apply",
          [](const MovingWindow& self, const Flat<int64_t>& places) {
            self.apply(span_of(places));
          },
          "places"_a.noconvert(), WithoutGil());
}
