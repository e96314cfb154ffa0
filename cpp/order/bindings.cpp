#include "arrays.h"
#include "order/permutation.h"
#include "order/selection.h"
#include "random.h"

using namespace feedline;
using namespace nb::literals;

NB_MODULE(order, m) {
  m.attr("WORDS_PER_COUNT") = kWordsPerCount;
  m.attr("RUN_ROWS") = kRunRows;
  m.def("derive", &derive, "key"_a, "number"_a);
  m.def(
      "permute",
      [](Flat<int64_t> positions, uint64_t size, uint64_t key) {
        Permutation(size, key).apply(span_of(positions));
      },
      "positions"_a.noconvert(), "size"_a, "key"_a, WithoutGil());
  m.def(
      "select_bits",
      [](Flat<const uint64_t> words, Flat<const int64_t> counts, Flat<int64_t> positions) {
        select_bits(span_of(words), span_of(counts), span_of(positions));
      },
      "words"_a.noconvert(), "counts"_a.noconvert(), "positions"_a.noconvert(), WithoutGil());
  m.def(
      "select_share",
      [](Flat<const int64_t> sizes, size_t part, uint64_t key, Flat<int64_t> positions) {
        select_share(span_of(sizes), part, key, span_of(positions));
      },
      "sizes"_a.noconvert(), "part"_a, "key"_a, "positions"_a.noconvert(), WithoutGil());
}
