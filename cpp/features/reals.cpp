#include "features/reals.h"

#include <array>
#include <bit>
#include <cmath>

#include "features/tokens.h"
#include "random.h"

namespace feedline {
namespace {

void add_shifted(int64_t* digits, uint64_t number, size_t shift, int64_t sign) {
  const uint128 wide = uint128(number) << shift % 32;
  for (size_t i = 0; i < 3; ++i) digits[shift / 32 + i] += sign * uint32_t(wide >> 32 * i);
}

}  // namespace

void add_exactly(std::span<const double> values, std::span<int64_t> sums) {
  const size_t fields = sums.size() / (2 * kDigits);
  expect_sizes(fields > 0 && values.size() / fields < 1 << 28);
  for (size_t i = 0, field = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) {
      const uint64_t bits = std::bit_cast<uint64_t>(values[i]), exponent = bits >> 52 & 0x7ff;
      const uint64_t mantissa = (bits << 12 >> 12) | uint64_t(exponent > 0) << 52;
      const size_t shift = exponent - (exponent > 0);
      const uint128 square = uint128(mantissa) * mantissa;
      int64_t* digits = &sums[field * 2 * kDigits];
      add_shifted(digits, mantissa, shift, bits >> 63 ? -1 : 1);
      add_shifted(digits + kDigits, uint64_t(square), 2 * shift, 1);
      add_shifted(digits + kDigits, square >> 64, 2 * shift + 64, 1);
    }
    if (++field == fields) field = 0;
  }
}

template <class Real>
void log1p_counts(std::span<const Real> values, std::span<float> out) {
  expect_sizes(values.size() == out.size());
  static const auto of_small_counts = [] {
    std::array<float, 4096> table;
    for (size_t count = 0; count < table.size(); ++count) table[count] = std::log1p(double(count));
    return table;
  }();
  for (size_t i = 0; i < values.size(); ++i) {
    // Gaps come at random, so a mask clears them, and not a branch.
    using Bits = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
    const Real value = std::bit_cast<Real>(std::bit_cast<Bits>(values[i]) & -Bits(values[i] > 0));
    const bool small = value < of_small_counts.size() && value == int32_t(value);
    out[i] = small ? of_small_counts[int32_t(value)] : float(std::log1p(double(value)));
  }
}

template void log1p_counts(std::span<const float>, std::span<float>);
template void log1p_counts(std::span<const double>, std::span<float>);

}  // namespace feedline
