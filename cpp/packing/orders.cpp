#include "packing/orders.h"

#include <cmath>
#include <optional>
#include <stdexcept>

#include "packing/units.h"
#include "random.h"

namespace feedline {
namespace {

template <class T>
std::span<T> row_of(std::span<T> values, Numbers offsets, size_t row) {
  if (row >= offsets.size() || row + 1 == offsets.size() || offsets[row] < 0 ||
      offsets[row] > offsets[row + 1] || static_cast<size_t>(offsets[row + 1]) > values.size()) {
    throw std::invalid_argument("the offsets do not fit their values");
  }
  return values.subspan(offsets[row], offsets[row + 1] - offsets[row]);
}

}  // namespace

std::vector<int64_t> choose_sequences(Items items, Numbers offsets, Rule rule, Numbers tries) {
  std::vector<int64_t> sequences;
  Bin bin;
  for (size_t i = 0; i < tries.size(); ++i) {
    const Items order = row_of(items, offsets, i);
    sequences.resize(sequences.size() + order.size());
    choose_sequence(bin, MeasuredOrder(order).sides(), rule, tries[i],
                    std::span(sequences).last(order.size()));
  }
  return sequences;
}

std::vector<double> score(Items items, Numbers offsets, Numbers orders, Numbers sequences,
                          Numbers sequence_offsets) {
  std::vector<double> areas(orders.size(), NAN);
  Bin bin;
  std::optional<MeasuredOrder> order;
  for (size_t i = 0; i < orders.size(); ++i) {
    if (i == 0 || orders[i] != orders[i - 1]) order.emplace(row_of(items, offsets, orders[i]));
    const Numbers sequence = row_of(sequences, sequence_offsets, i);
    if (names_each_once(sequence, order->sides().size())) areas[i] = order->area(bin, sequence);
  }
  return areas;
}

RandomOrders random_orders(uint64_t key, uint64_t start, uint64_t stop, uint16_t fewest,
                           uint16_t most, uint16_t longest) {
  if (fewest > most) throw std::invalid_argument("the fewest items are more than the most");
  RandomOrders made;
  for (uint64_t order = start; order < stop; ++order) {
    Random random(derive(key, order));
    made.lengths.push_back(fewest + random.below(most - fewest + 1));
    for (int64_t side = 0; side < 3 * made.lengths.back(); ++side) {
      made.sides.push_back(static_cast<float>(1 + random.below(longest)));
    }
  }
  return made;
}

}  // namespace feedline
