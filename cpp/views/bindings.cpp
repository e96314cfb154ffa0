#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "views/events.h"
#include "views/k_core.h"
#include "views/keys.h"
#include "views/marks.h"
#include "views/ranges.h"

using namespace feedline;
using namespace nb::literals;

namespace {

using Bytes = Flat<const uint8_t>;
using Wholes = Flat<const int64_t>;
using Groups = Flat<const uint32_t>;
using Flags = Flat<const bool>;
using Reals = Flat<const double>;

// The numbers of `count` keys, and how many are absent.
template <class Index, class Keys>
std::pair<Flat<int64_t>, size_t> find(const Index& index, Keys keys, size_t count) {
  Memory numbers = Memory::recycled(count * sizeof(int64_t));
  size_t absent;
  {
    nb::gil_scoped_release release;
    absent = index.find(keys, numbers.as<int64_t>());
  }
  return {to_numpy<int64_t>(std::move(numbers)), absent};
}

template <class Row>
void finish(Peeling& peeling, const std::vector<Wholes>& starts,
            const std::vector<Flat<const Row>>& rows) {
  peeling.finish(spans_of(starts), spans_of(rows));
}

// The caller keeps the arrays alive.
void bind_peeling(nb::module_& m) {
  nb::class_<Peeling>(m, "Peeling")
      .def(
          "__init__",
          [](Peeling* self, const std::vector<Groups>& groups,
             const std::vector<Flat<int64_t>>& left, const std::vector<int64_t>& least,
             const Flat<bool>& kept) {
            std::vector<Peeling::Side> sides;
            for (size_t s = 0; s < groups.size(); ++s) {
              sides.push_back({span_of(groups[s]), span_of(left.at(s)), least.at(s)});
            }
            new (self) Peeling(std::move(sides), span_of(kept));
          },
          "groups"_a.noconvert(), "left"_a.noconvert(), "least"_a, "kept"_a.noconvert())
      .def("sweep", &Peeling::sweep, WithoutGil())
      .def("finish", &finish<uint32_t>, "starts"_a.noconvert(), "rows"_a.noconvert(), WithoutGil())
      .def("finish", &finish<int64_t>, "starts"_a.noconvert(), "rows"_a.noconvert(), WithoutGil());
}

template <class Row>
void bind_rows(nb::module_& m) {
  m.def(
      "place_events",
      [](const Groups& groups, const Flags& enters, const Wholes& times, int64_t first_row,
         const Flat<int64_t>& next, const Flat<Row>& rows, const Flat<int64_t>& ticks) {
        place_events(span_of(groups), span_of(enters), span_of(times), first_row, span_of(next),
                     span_of(rows), span_of(ticks));
      },
      "groups"_a.noconvert(), "enters"_a.noconvert(), "times"_a.noconvert(), "first_row"_a,
      "next"_a.noconvert(), "rows"_a.noconvert(), "ticks"_a.noconvert(), WithoutGil());
  m.def(
      "sort_events",
      [](const Wholes& starts, const Flat<Row>& rows, const Flat<int64_t>& ticks) {
        sort_events(span_of(starts), span_of(rows), span_of(ticks));
      },
      "starts"_a.noconvert(), "rows"_a.noconvert(), "ticks"_a.noconvert(), WithoutGil());
  m.def(
      "count_histories",
      [](const Groups& groups, const Flags& enters, const Wholes& times, int64_t length,
         const Flat<int64_t>& counters, const Flat<Row>& spans) {
        count_histories(span_of(groups), span_of(enters), span_of(times), length, span_of(counters),
                        span_of(spans));
      },
      "groups"_a.noconvert(), "enters"_a.noconvert(), "times"_a.noconvert(), "length"_a,
      "counters"_a.noconvert(), "spans"_a.noconvert(), WithoutGil());
  m.def(
      "drop_repeats",
      [](const Wholes& starts, const Flat<const Row>& rows, const Groups& values, size_t distinct,
         bool adjacent, const Flat<bool>& kept) {
        drop_repeats(span_of(starts), span_of(rows), span_of(values), distinct, adjacent,
                     span_of(kept));
      },
      "starts"_a.noconvert(), "rows"_a.noconvert(), "values"_a.noconvert(), "distinct"_a,
      "adjacent"_a, "kept"_a.noconvert(), WithoutGil());
}

void bind_events(nb::module_& m) {
  bind_rows<uint32_t>(m);
  bind_rows<int64_t>(m);
  m.def(
      "count_groups",
      [](const Groups& groups, const Flags& enters, const Flat<int64_t>& counts) {
        count_groups(span_of(groups), span_of(enters), span_of(counts));
      },
      "groups"_a.noconvert(), "enters"_a.noconvert(), "counts"_a.noconvert(), WithoutGil());
  m.def(
      "find_events",
      [](const Wholes& starts, const Wholes& ticks, const Groups& groups, const Wholes& wanted,
         const Flat<int64_t>& hints, const Flat<int64_t>& places) {
        find_events(span_of(starts), span_of(ticks), span_of(groups), span_of(wanted),
                    span_of(hints), span_of(places));
      },
      "starts"_a.noconvert(), "ticks"_a.noconvert(), "groups"_a.noconvert(), "wanted"_a.noconvert(),
      "hints"_a.noconvert(), "places"_a.noconvert(), WithoutGil());
  m.def(
      "first_fall",
      [](const Groups& groups, const Wholes& times) {
        return first_fall(span_of(groups), span_of(times));
      },
      "groups"_a.noconvert(), "times"_a.noconvert(), WithoutGil());
}

void bind_ranges(nb::module_& m) {
  nb::enum_<Reduction>(m, "Reduction")
      .value("SUM", Reduction::kSum)
      .value("MINIMUM", Reduction::kMinimum);
  m.def(
      "running_sums",
      [](const Wholes& starts, const Reals& values, const Flat<double>& sums) {
        running_sums(span_of(starts), span_of(values), span_of(sums));
      },
      "starts"_a.noconvert(), "values"_a.noconvert(), "sums"_a.noconvert(), WithoutGil());
  m.def(
      "add_differences",
      [](const Reals& sums, const Wholes& group_starts, const Wholes& firsts, const Wholes& ends,
         const Flat<double>& totals) {
        std::vector<int64_t> in_doubt;
        {
          nb::gil_scoped_release release;
          in_doubt = add_differences(span_of(sums), span_of(group_starts), span_of(firsts),
                                     span_of(ends), span_of(totals));
        }
        return to_numpy<int64_t>(std::move(in_doubt));
      },
      "sums"_a.noconvert(), "group_starts"_a.noconvert(), "firsts"_a.noconvert(),
      "ends"_a.noconvert(), "totals"_a.noconvert());
  m.def("range_table_size", &range_table_size, "values"_a);
  m.def(
      "fill_range_table",
      [](Reduction reduction, const Reals& values, const Flat<double>& table) {
        fill_range_table(reduction, span_of(values), span_of(table));
      },
      "reduction"_a, "values"_a.noconvert(), "table"_a.noconvert(), WithoutGil());
  m.def(
      "reduce_ranges",
      [](Reduction reduction, const Reals& values, const Reals& table, const Wholes& firsts,
         const Wholes& ends, const Flat<double>& results) {
        reduce_ranges(reduction, span_of(values), span_of(table), span_of(firsts), span_of(ends),
                      span_of(results));
      },
      "reduction"_a, "values"_a.noconvert(), "table"_a.noconvert(), "firsts"_a.noconvert(),
      "ends"_a.noconvert(), "results"_a.noconvert(), WithoutGil());
}

}  // namespace

NB_MODULE(views, m) {
  nb::set_leak_warnings(false);  // A forked child never frees what its parent's threads held.
  nb::class_<WholeKeys>(m, "WholeKeys")
      .def(nb::init<uint64_t>(), "small"_a)
      .def_prop_ro("count", &WholeKeys::count)
      .def(
          "add",
          [](WholeKeys& self, const Wholes& keys, const Flat<uint32_t>& numbers) {
            self.add(span_of(keys), span_of(numbers));
          },
          "keys"_a.noconvert(), "numbers"_a.noconvert(), WithoutGil())
      .def(
          "find",
          [](const WholeKeys& self, const Wholes& keys) {
            return find(self, span_of(keys), keys.size());
          },
          "keys"_a.noconvert());
  nb::class_<TextKeys>(m, "TextKeys")
      .def(nb::init<>())
      .def_prop_ro("count", &TextKeys::count)
      .def(
          "add",
          [](TextKeys& self, const Bytes& bytes, const Wholes& offsets,
             const Flat<uint32_t>& numbers) {
            self.add({span_of(bytes), span_of(offsets)}, span_of(numbers));
          },
          "bytes"_a.noconvert(), "offsets"_a.noconvert(), "numbers"_a.noconvert(), WithoutGil())
      .def(
          "find",
          [](const TextKeys& self, const Bytes& bytes, const Wholes& offsets) {
            return find(self, TextColumn{span_of(bytes), span_of(offsets)}, offsets.size() - 1);
          },
          "bytes"_a.noconvert(), "offsets"_a.noconvert());
  m.attr("BITS_PER_MARK") = kBitsPerMark;
  m.def(
      "mark_bits",
      [](const Flat<const uint64_t>& words, const Flat<int64_t>& marks) {
        mark_bits(span_of(words), span_of(marks));
      },
      "words"_a.noconvert(), "marks"_a.noconvert(), WithoutGil());
  m.def(
      "select_marked",
      [](const Flat<const uint64_t>& words, const Wholes& marks, const Wholes& positions,
         const Flat<int64_t>& places) {
        select_marked(span_of(words), span_of(marks), span_of(positions), span_of(places));
      },
      "words"_a.noconvert(), "marks"_a.noconvert(), "positions"_a.noconvert(),
      "places"_a.noconvert(), WithoutGil());
  bind_peeling(m);
  bind_events(m);
  bind_ranges(m);
}
