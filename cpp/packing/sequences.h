// Sequences in which to place an order's items, and what they cost. Items count from 1.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "packing/bin.h"

namespace feedline {

enum class Rule { kSurface, kLeastWaste, kSearch };

using Items = std::span<const Sides>;

// Writes the rule's sequence. A search looks at `tries` others.
void choose_sequence(Bin& bin, Items items, Rule rule, int64_t tries, std::span<int64_t> sequence);

// Whether `sequence` names each of `count` items once, apart from zeros.
bool names_each_once(std::span<const int64_t> sequence, size_t count);

// Packs a valid sequence and returns the area, or gives up with one above `limit`.
// `places` is empty, or has one entry an item to fill.
double pack(Bin& bin, Items items, std::span<const int64_t> sequence,
            std::span<Placement> places = {},
            double limit = std::numeric_limits<double>::infinity());

}  // namespace feedline
