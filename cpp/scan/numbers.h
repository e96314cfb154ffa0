// Numbers from text, eight bytes at a time.
//
// Each function reads at `at` and, if it returns kOk or kTooLarge, moves `at` past the number.
// The text must hold a line end further on, and kPadding readable bytes after that.
// A real is the nearest double, rounded to its type: bit for bit numpy.float32(float(text)).
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace feedline {

static_assert(std::endian::native == std::endian::little);

inline constexpr size_t kPadding = 64;

enum class Parsed { kOk, kNoNumber, kTooLarge };

template <class T, size_t kCount>
inline constexpr auto kPowersOfTen = [] {
  std::array<T, kCount> powers{1};
  for (size_t i = 1; i < kCount; ++i) powers[i] = 10 * powers[i - 1];
  return powers;
}();
inline constexpr auto& kExactPowers = kPowersOfTen<double, 23>;

inline bool is_digit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

inline uint64_t load_word(const char* at) {
  uint64_t word;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// The number whose eight digits are the bytes of `word`, the first in the lowest.
inline uint64_t join_digits(uint64_t word) {
  word = (word * 2561 >> 8) & 0x00ff00ff00ff00ff;
  word = (word * 6553601 >> 16) & 0x0000ffff0000ffff;
  return word * 42949672960001 >> 32;
}

// Appends a run of digits to `value`, which wraps around past 19 of them.
[[gnu::always_inline]] inline const char* append_digits(const char* at, uint64_t& value) {
  for (;; at += 8) {
    const uint64_t word = load_word(at) ^ 0x3030303030303030;
    const uint64_t others = ((word + 0x7676767676767676) | word) & 0x8080808080808080;
    if (others) {
      const int count = std::countr_zero(others) >> 3;
      value = value * kPowersOfTen<uint64_t, 8>[count] + join_digits(word << 8 << (56 - 8 * count));
      return at + count;
    }
    value = value * 100000000 + join_digits(word);
  }
}

bool digits_fit(const char* first, const char* end);
Parsed parse_rare_real(const char*& at, double& value, char point);

// Digits alone, without a sign.
[[gnu::always_inline]] inline Parsed parse_unsigned(const char*& at, uint64_t& value) {
  const char* first = at;
  value = 0;
  at = append_digits(at, value);
  if (at == first) return Parsed::kNoNumber;
  return at - first < 20 || digits_fit(first, at) ? Parsed::kOk : Parsed::kTooLarge;
}

inline Parsed parse_signed(const char*& at, int64_t& value) {
  const bool negative = *at == '-';
  const char* next = at + (negative || *at == '+');
  uint64_t size;
  const Parsed parsed = parse_unsigned(next, size);
  if (parsed == Parsed::kNoNumber) return parsed;
  at = next;
  value = static_cast<int64_t>(negative ? 0 - size : size);
  return size > uint64_t{INT64_MAX} + negative ? Parsed::kTooLarge : parsed;
}

// Whether `digits / 10^places`, computed as `quotient`, rounds to Real as the exact value does.
template <class Real>
bool rounds_safely(uint64_t digits, double quotient) {
  if (sizeof(Real) == 8) return digits <= uint64_t{1} << 53;  // both operands are exact
  // The quotient is within two units of the nearest double, so only a near tie can differ.
  return ((std::bit_cast<uint64_t>(quotient) + 4) & 0x1ffffff8) != 0x10000000;
}

// What Python's float() takes, but for underscores. `point` is the decimal mark.
template <class Real>
[[gnu::always_inline]] inline Parsed parse_real(const char*& at, Real& value, char point = '.') {
  const bool negative = *at == '-';
  const char* first = at + negative;
  uint64_t digits = 0;
  const char* end;
  if (is_digit(first[0]) && !is_digit(first[1])) {
    digits = first[0] - '0';
    end = first + 1;
  } else {
    end = append_digits(first, digits);
  }
  size_t count = end - first, places = 0;
  if (*end == point) {
    const char* fraction = end + 1;
    if (count == 1 && digits == 0) count = 0;  // "0." leaves room for 19 places
    end = append_digits(fraction, digits);
    places = end - fraction;
  }
  if (count + places - 1 < 19 && (*end | 0x20) != 'e') [[likely]] {
    const double quotient = static_cast<double>(digits) / kExactPowers[places];
    if (rounds_safely<Real>(digits, quotient)) [[likely]] {
      const uint64_t bits = std::bit_cast<uint64_t>(quotient) | uint64_t{negative} << 63;
      value = static_cast<Real>(std::bit_cast<double>(bits));
      at = end;
      return Parsed::kOk;
    }
  }
  double nearest = 0;
  const char* next = at;  // a copy, so that `at` can stay in a register
  const Parsed parsed = parse_rare_real(next, nearest, point);
  at = next;
  value = static_cast<Real>(nearest);
  return __builtin_isinf(value) && !__builtin_isinf(nearest) ? Parsed::kTooLarge : parsed;
}

inline constexpr size_t kLongestNumber = 32;

// Write at most kLongestNumber bytes, and return their end. Reals get their shortest exact form.
char* write_number(char* out, float value);
char* write_number(char* out, double value);
char* write_number(char* out, int64_t value);
char* write_number(char* out, uint64_t value);

}  // namespace feedline
