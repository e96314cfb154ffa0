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

#ifdef __SSE2__
#include <emmintrin.h>
#endif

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
double long_quotient(uint64_t digits, size_t places);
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

// The double nearest to digits / 10^places, with at most 19 places.
[[gnu::always_inline]] inline double nearest_quotient(uint64_t digits, size_t places) {
  if (digits > uint64_t{1} << 53) return long_quotient(digits, places);
  return static_cast<double>(static_cast<int64_t>(digits)) / kExactPowers[places];  // both exact
}

#ifdef __SSE2__
// A float needs no exact double: 16 places decide it, unless it is tiny or all but half way between
// two floats. Adds the places at `at` to the whole part `size`, and returns the number's end, or
// null if in doubt.
[[gnu::always_inline]] inline const char* add_float_places(const char* at, double& size) {
  alignas(32) static constexpr int64_t kKept[] = {-1, -1, -1, -1, 0, 0};
  const auto load = [](const void* bytes) {
    return _mm_loadu_si128(static_cast<const __m128i*>(bytes));
  };
  const auto others = [](__m128i digits) -> uint64_t {
    return _mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(127 - 9)));
  };
  const __m128i zeros = _mm_set1_epi8('0');
  __m128i digits = _mm_sub_epi8(load(at), zeros);
  const int places = std::countr_zero(
      others(digits) | others(_mm_sub_epi8(load(at + 16), zeros)) << 16 | uint64_t{1} << 32);
  digits &= load(reinterpret_cast<const char*>(kKept) + 32 - places);
  digits = _mm_srli_epi16(_mm_mullo_epi16(digits, _mm_set1_epi16(2561)), 8);
  digits = _mm_madd_epi16(digits, _mm_set1_epi32(0x00010064));
  digits = _mm_madd_epi16(_mm_packs_epi32(digits, digits), _mm_set1_epi32(0x00012710));
  const int64_t eights = _mm_cvtsi128_si64(digits);
  size += static_cast<double>((eights & 0xffffffff) * 100000000 + (eights >> 32)) * 1e-16;
  // From 1e-4 on, the places left out come to less than 2^14 units of the double.
  if ((size < 1e-4 && places > 16) || places % 32 == 0) return nullptr;
  at += places;
  if ((*at | 0x20) == 'e') {  // as printf writes it, and far from a float's limits
    if ((at[1] != '-' && at[1] != '+') || !is_digit(at[2]) || !is_digit(at[3])) return nullptr;
    const int exponent = 10 * (at[2] - '0') + (at[3] - '0');
    if (exponent > 20 || is_digit(at[4])) return nullptr;
    size = at[1] == '-' ? size / kExactPowers[exponent] : size * kExactPowers[exponent];
    at += 4;
  }
  const bool near_tie = ((std::bit_cast<uint64_t>(size) + 0x4000) & 0x1fff8000) == 0x10000000;
  return near_tie ? nullptr : at;
}
#else
inline const char* add_float_places(const char*, double&) { return nullptr; }
#endif

// What Python's float() takes, but for underscores. `point` is the decimal mark.
template <class Real>
[[gnu::always_inline]] inline Parsed parse_real(const char*& at, Real& value, char point = '.') {
  const bool negative = *at == '-';
  const auto accept = [&](double size, const char* end) {
    const uint64_t bits = std::bit_cast<uint64_t>(size) | uint64_t{negative} << 63;
    value = static_cast<Real>(std::bit_cast<double>(bits));
    at = end;
    return Parsed::kOk;
  };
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
    if (sizeof(Real) == 4 && count < 19) {
      auto size = static_cast<double>(static_cast<int64_t>(digits));
      end = add_float_places(fraction, size);
      if (end) [[likely]]
        return accept(size, end);
    }
    if (count == 1 && digits == 0) count = 0;  // "0." leaves room for 19 places
    end = append_digits(fraction, digits);
    places = end - fraction;
  }
  if (count + places - 1 < 19 && (*end | 0x20) != 'e') [[likely]] {
    return accept(nearest_quotient(digits, places), end);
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
