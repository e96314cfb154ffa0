#include "scan/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>

#include "random.h"

namespace feedline {
namespace {

bool skip_word(const char*& at, std::string_view lower_case) {
  for (size_t i = 0; i < lower_case.size(); ++i) {
    if ((at[i] | 0x20) != lower_case[i]) return false;
  }
  at += lower_case.size();
  return true;
}

// The exponent that stands at `at`, or 0. It is capped far beyond the digits that a line can hold.
int64_t skip_exponent(const char*& at) {
  if ((*at | 0x20) != 'e') return 0;
  const char* next = at + 1 + (at[1] == '-' || at[1] == '+');
  if (!is_digit(*next)) return 0;
  int64_t size = 0;
  for (; is_digit(*next); ++next) size = std::min(10 * size + (*next - '0'), int64_t{1} << 50);
  const bool negative = at[1] == '-';
  at = next;
  return negative ? -size : size;
}

// strtod follows the locale's decimal mark, so it is given none.
double by_strtod(const char* first, const char* end, int64_t exponent) {
  std::string text;
  std::copy_if(first, end, std::back_inserter(text), is_digit);
  text += 'e';
  text += std::to_string(exponent);
  return std::strtod(text.c_str(), nullptr);
}

Parsed parse_magnitude(const char*& at, double& value, char point) {
  const char* first = at;
  uint64_t digits = 0;
  const char* end = append_digits(first, digits);
  int64_t count = end - first, places = 0;
  if (*end == point) {
    const char* fraction = end + 1;
    end = append_digits(fraction, digits);
    count += places = end - fraction;
  }
  if (count == 0) {
    value = std::numeric_limits<double>::quiet_NaN();
    if (skip_word(at, "nan")) return Parsed::kOk;
    value = std::numeric_limits<double>::infinity();
    return skip_word(at, "infinity") || skip_word(at, "inf") ? Parsed::kOk : Parsed::kNoNumber;
  }
  at = end;
  const int64_t exponent = skip_exponent(at) - places;
  if (count < 20 && digits <= uint64_t{1} << 53 && std::abs(exponent) <= 22) {
    const double exact = static_cast<double>(digits), power = kExactPowers[std::abs(exponent)];
    value = exponent < 0 ? exact / power : exact * power;
    return Parsed::kOk;
  }
#ifdef __cpp_lib_to_chars
  // Some libraries' from_chars mishandle very long spellings.
  if (point == '.' && at - first < 100 && std::from_chars(first, at, value).ec == std::errc()) {
    return Parsed::kOk;
  }
#endif
  value = by_strtod(first, end, exponent);
  return std::isinf(value) ? Parsed::kTooLarge : Parsed::kOk;
}

template <class Real>
char* write_real(char* out, Real value) {
  // Whole numbers, ones above all, are common; and "100000" reads better than "1e+05".
  if (value >= 1 && value < 1e6 && value == static_cast<Real>(static_cast<int>(value))) {
    return std::to_chars(out, out + kLongestNumber, static_cast<int>(value)).ptr;
  }
  return std::to_chars(out, out + kLongestNumber, value).ptr;
}

}  // namespace

bool digits_fit(const char* first, const char* end) {
  uint64_t value;
  return std::from_chars(first, end, value).ec == std::errc();
}

// Divides whole numbers to 62 bits or more. A remainder sets the last, so that it breaks a tie.
double long_quotient(uint64_t digits, size_t places) {
  const uint64_t power = kPowersOfTen<uint64_t, 20>[places];
  const int shift = 62 + std::countl_zero(digits) - std::countl_zero(power);
  const uint128 scaled = uint128{digits} << (shift + 1);
  const uint64_t quotient = static_cast<uint64_t>(scaled / power);
  const bool inexact = quotient * power != static_cast<uint64_t>(scaled);
  const double unit = std::bit_cast<double>(static_cast<uint64_t>(1023 - shift) << 52);
  return static_cast<double>(static_cast<int64_t>(quotient >> 1 | (quotient & 1) | inexact)) * unit;
}

Parsed parse_rare_real(const char*& at, double& value, char point) {
  const char* next = at + (*at == '-' || *at == '+');
  const Parsed parsed = parse_magnitude(next, value, point);
  if (parsed == Parsed::kNoNumber) return parsed;
  if (*at == '-') value = -value;
  at = next;
  return parsed;
}

char* write_number(char* out, float value) {
  // The one float whose shortest form, 7.038531e-26, turns into its neighbour by way of a double.
  if ((std::bit_cast<uint32_t>(value) & 0x7fffffff) == 0x15ae43fd) {
    return std::to_chars(out, out + kLongestNumber, value, std::chars_format::scientific, 7).ptr;
  }
  return write_real(out, value);
}

char* write_number(char* out, double value) { return write_real(out, value); }

char* write_number(char* out, int64_t value) {
  return std::to_chars(out, out + kLongestNumber, value).ptr;
}

char* write_number(char* out, uint64_t value) {
  return std::to_chars(out, out + kLongestNumber, value).ptr;
}

}  // namespace feedline
