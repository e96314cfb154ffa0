// The fastest path of CSV columns: bare numbers of up to 16 bytes, four at a time, with AVX2.
//
// No branch depends on how long a cell is. Each function reads `cell_at(0)` and on, stops before
// the first four cells of which one is anything else, and gives the count that it has read.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "scan/numbers.h"
#include "scan/vector_code.h"

namespace feedline {

#ifdef __x86_64__

// By the place of the point, and by a cell's length less one: the shuffle that moves the digits to
// the end of 16 bytes, and the power of ten that they are divided by. A place past the cell is
// none.
struct DigitLayouts {
  alignas(16) std::array<int8_t, 16> shuffles[17][16];
  double divisors[17][16];
};

inline constexpr DigitLayouts kDigitLayouts = [] {
  DigitLayouts layouts{};
  for (int point = 0; point <= 16; ++point) {
    for (int last = 0; last < 16; ++last) {
      const bool has_point = point <= last && last > 0;  // a lone point is kept, and so refused
      for (int to = 15, from = last; to >= 0; --to, --from) {
        from -= has_point && from == point;
        layouts.shuffles[point][last][to] = from < 0 ? -1 : from;
      }
      layouts.divisors[point][last] = kExactPowers[has_point ? last - point : 0];
    }
  }
  return layouts;
}();

class FourNumbers {
 public:
  // `size` bytes at `at` are digits, but for one at `point`.
  WITH_AVX2 void set(int lane, const char* at, size_t size, unsigned point) {
    sizes_ |= size - 1;
    texts_[lane] = load(at);
    shuffles_[lane] = load(kDigitLayouts.shuffles[point][(size - 1) % 16].data());
  }

  // The digits as four integers. False if a cell is empty or too long, has another byte, or starts
  // with 0 and a digit.
  WITH_AVX2 bool join(__m256i& values) const {
    __m256i wrong = _mm256_setzero_si256();
    const __m256i even = fours(0, wrong), odd = fours(1, wrong);
    const __m256i eights =
        _mm256_madd_epi16(_mm256_packus_epi32(even, odd), _mm256_set1_epi32(0x00012710));
    values = _mm256_add_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(100'000'000)),
                              _mm256_srli_epi64(eights, 32));
    return sizes_ < 16 && _mm256_testz_si256(wrong, wrong);
  }

  WITH_AVX2 static __m128i load(const void* at) {
    return _mm_loadu_si128(static_cast<const __m128i*>(at));
  }

 private:
  // The groups of four digits of the cells `lane` and `lane + 2`.
  WITH_AVX2 __m256i fours(int lane, __m256i& wrong) const {
    const __m256i text = _mm256_set_m128i(texts_[lane + 2], texts_[lane]) ^ _mm256_set1_epi8('0');
    const __m256i digits =
        _mm256_shuffle_epi8(text, _mm256_set_m128i(shuffles_[lane + 2], shuffles_[lane]));
    const __m256i first_two = _mm256_shuffle_epi8(text, _mm256_set1_epi16(0x0001));
    wrong |= _mm256_subs_epu8(digits, _mm256_set1_epi8(9)) |
             _mm256_subs_epu16(_mm256_set1_epi16(10), first_two);
    return _mm256_madd_epi16(_mm256_maddubs_epi16(digits, _mm256_set1_epi16(0x010a)),
                             _mm256_set1_epi32(0x00010064));
  }

  __m128i texts_[4], shuffles_[4];
  size_t sizes_ = 0;
};

// Integers without a sign. `bits` gets all their bits.
WITH_AVX2 size_t read_bare_integers(size_t count, auto cell_at, uint64_t* out, uint64_t& bits) {
  __m256i all = _mm256_setzero_si256();
  size_t done = 0;
  for (__m256i values; done + 4 <= count; done += 4) {
    FourNumbers four;
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; ++lane) {
      const std::string_view cell = cell_at(done + lane);
      four.set(lane, cell.data(), cell.size(), 16);
    }
    if (!four.join(values)) break;
    all |= values;
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + done), values);
  }
  bits = all[0] | all[1] | all[2] | all[3];
  return done;
}

// Reals without an exponent, whose size is below `limit`. Those of seven digits at most may also be
// up to `short_limit`. Their digits and divisors are exact doubles, so the quotient is the nearest.
template <class Real>
WITH_AVX2 size_t read_bare_reals(size_t count, auto cell_at, Real* out, double limit,
                                 double short_limit) {
  size_t done = 0;
  for (__m256i digits; done + 4 <= count; done += 4) {
    FourNumbers four;
    __m256d divisors;
    unsigned signs = 0;
#pragma GCC unroll 4
    for (int lane = 0; lane < 4; ++lane) {
      const std::string_view cell = cell_at(done + lane);
      const bool negative = *cell.data() == '-';
      const char* const at = cell.data() + negative;
      const size_t size = cell.size() - negative;
      const __m128i points = _mm_cmpeq_epi8(FourNumbers::load(at), _mm_set1_epi8('.'));
      const unsigned point = std::countr_zero(_mm_movemask_epi8(points) | 1u << 16);
      four.set(lane, at, size, point);
      divisors[lane] = kDigitLayouts.divisors[point][(size - 1) % 16];
      signs |= negative << 8 * lane;
    }
    if (!four.join(digits) || !_mm256_testz_si256(digits, _mm256_set1_epi64x(-1ll << 52))) break;
    // Below 2^52 an integer is the low bits of the double that is 2^52 larger.
    const __m256d whole = __m256d(digits | std::bit_cast<int64_t>(0x1p52)) - 0x1p52;
    const __m256d sizes = whole / divisors;
    const auto fits = (sizes < limit) | ((whole < 1e7) & (sizes < short_limit));
    if (_mm256_movemask_pd(__m256d(fits)) != 15) break;
    const __m256d values =
        __m256d(__m256i(sizes) | _mm256_cvtepu8_epi64(_mm_cvtsi32_si128(signs)) << 63);
    if constexpr (sizeof(Real) == 4) {
      _mm_storeu_ps(out + done, _mm256_cvtpd_ps(values));
    } else {
      _mm256_storeu_pd(out + done, values);
    }
  }
  return done;
}

#else

size_t read_bare_integers(size_t, auto, uint64_t*, uint64_t&) { return 0; }
size_t read_bare_reals(size_t, auto, auto*, double, double) { return 0; }

#endif

}  // namespace feedline
