// Loops over many orders. Order i is items[offsets[i]] up to items[offsets[i + 1]].
#pragma once

#include <vector>

#include "packing/sequences.h"

namespace feedline {

using Numbers = std::span<const int64_t>;

// Each order's sequence by `rule`, one after another. `tries` has one entry an order.
std::vector<int64_t> choose_sequences(Items items, Numbers offsets, Rule rule, Numbers tries);

// The area of order `orders[i]` under sequence i, or NaN where that sequence is not valid.
std::vector<double> score(Items items, Numbers offsets, Numbers orders, Numbers sequences,
                          Numbers sequence_offsets);

struct RandomOrders {
  std::vector<float> sides;
  std::vector<int64_t> lengths;
};

// Orders `start` to `stop` of `key`, with whole sides from 1 to `longest`.
RandomOrders random_orders(uint64_t key, uint64_t start, uint64_t stop, uint16_t fewest,
                           uint16_t most, uint16_t longest);

}  // namespace feedline
