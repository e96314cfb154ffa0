#pragma once

#include <cstdint>
#include <span>

namespace feedline {

// Digits of 32 bits, lowest first, in which the sums of any doubles and of their squares fit.
inline constexpr size_t kDigits = 136;

// Adds the finite values of each field to `sums` [fields, 2, kDigits] without rounding: the sum in
// units of 2^-1074, and the sum of squares in units of 2^-2148. The caller carries the digits.
void add_exactly(std::span<const double> values, std::span<int64_t> sums);

// log(1 + value), and 0 for NaN and for negative values.
template <class Real>
void log1p_counts(std::span<const Real> values, std::span<float> out);

}  // namespace feedline
