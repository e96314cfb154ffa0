// The fast path of criteo and orders: bare cells of up to eight bytes, four at a time.
//
// No branch depends on how long a cell is. The code uses the compiler's own vectors and is inlined,
// so it runs anywhere, and as AVX2 within a function that is compiled for that.
#pragma once

#include <cmath>

#include "scan/numbers.h"
#include "scan/vector_code.h"

#ifdef __x86_64__
#include <emmintrin.h>
#define AVX2_IF_ANY WITH_AVX2
#else
#define AVX2_IF_ANY
#endif

namespace feedline {

class PlainCells {
 public:
  static constexpr size_t kLongestLine = 1024;

  // Finds the cells of a line that has kPadding bytes after it. False if it is too long.
  template <bool kAvx2>
  [[gnu::always_inline]] bool cut(const char* at, const char* end, char separator) {
    const size_t size = end - at;
    if (size > kLongestLine) return false;
    int32_t* start = starts_;
    *start++ = 0;
    for (size_t window = 0; window < size; window += 64) {
      uint64_t places = places_of<kAvx2>(separator, at + window);
      if (size - window < 64) places &= (uint64_t{1} << (size - window)) - 1;
      int32_t* const stop = start + std::popcount(places);
      // Twelve at once, of which some may be spare, so that the loop's end is easy to predict.
      for (; start < stop; start += 12) {
        for (int i = 0; i < 12; ++i, places &= places - 1) {
          start[i] = static_cast<int32_t>(window) + std::countr_zero(places) + 1;
        }
      }
      start = stop;
    }
    *start = static_cast<int32_t>(size) + 1;
    line_ = at;
    count_ = start - starts_;
    return true;
  }

  size_t count() const { return count_; }
  const char* start(size_t cell) const { return line_ + starts_[cell]; }

  // Makes the 32 cells from `cell` on empty. The reading of cells past `count()` needs it.
  [[gnu::always_inline]] void clear_from(size_t cell) {
    const int32_t start = starts_[cell];
    for (int i = 1; i <= 32; ++i) starts_[cell + i] = start + i;
  }

  // Reads `count` integers, NaN for an empty cell, and writes up to three more that mean nothing.
  // False if a cell holds anything else, or with kPositive is not above 0.
  template <bool kPositive, class Real>
  [[gnu::always_inline]] bool read_integers(size_t first, size_t count, Real* out) const {
    Words wrong = {};
    for (size_t i = 0; i < count; i += 4) {
      Words words, lengths;
      load(first + i, words, lengths);
      const Words negative = kPositive ? Words{} : Words((words & 0xff) == '-');
      const Words shift = (32 - 4 * lengths) & 63;  // twice, since all 64 bits may have to go
      words = ((words + (negative & ('0' - '-'))) ^ kZeros) << shift << shift;
      const Words others = Words(Bytes(words) > 9) | (8 - lengths) >> 63;
      words = Words(Ints(Shorts(words) * 2561 >> 8) * 6553601 >> 16);
      words = Words(Ints(words) * 10000 + Ints(words >> 32)) & 0xffffffff;
      const Words unfit = Words(words == 0) & (kPositive ? ~Words{} : negative);  // "-", or "-0"
      wrong |= (others | unfit) & Words(Signed{0, 1, 2, 3} < static_cast<int64_t>(count - i));
      // Below 2^52 an integer is the low bits of the double that is 2^52 larger.
      Words reals = Words(Doubles(words | std::bit_cast<uint64_t>(0x1p52)) - 0x1p52);
      if (!kPositive) reals |= negative << 63 | (Words(lengths == 0) & kNan);
      typedef Real Reals __attribute__((vector_size(4 * sizeof(Real))));
      const Reals values = __builtin_convertvector(Doubles(reals), Reals);
      std::memcpy(out + i, &values, sizeof values);
    }
    return !(wrong[0] | wrong[1] | wrong[2] | wrong[3]);
  }

  // As `read_integers`, for tokens of eight hex digits, with -1 for an empty cell.
  [[gnu::always_inline]] bool read_tokens(size_t first, size_t count, int64_t* out) const {
    Words wrong = {};
    for (size_t i = 0; i < count; i += 4) {
      Words words, lengths;
      load(first + i, words, lengths);
      const Words empty = Words(lengths == 0);
      const Bytes digits = Bytes(words) - '0', letters = (Bytes(words) | 0x20) - 'a';
      wrong |= (Words((digits > 9) & (letters > 5)) | (lengths ^ 8)) & ~empty;
      words = Words((Bytes(words) & 15) + (Bytes(digits > 9) & 9));
      words = Words(Shorts(words) * 0x1001 >> 8);
      words = Words((Ints(words) << 24 | Ints(words)) >> 16);
      words = ((words << 48 | words) >> 32) | empty;
      std::memcpy(out + i, &words, sizeof words);
    }
    return !(wrong[0] | wrong[1] | wrong[2] | wrong[3]);
  }

 private:
  using Bytes = uint8_t __attribute__((vector_size(32)));
  using Shorts = uint16_t __attribute__((vector_size(32)));
  using Ints = uint32_t __attribute__((vector_size(32)));
  using Words = uint64_t __attribute__((vector_size(32)));
  using Signed = int64_t __attribute__((vector_size(32)));
  using Doubles = double __attribute__((vector_size(32)));
  using Starts = int32_t __attribute__((vector_size(16)));

  static constexpr uint64_t kZeros = 0x3030303030303030;
  static constexpr uint64_t kNan = std::bit_cast<uint64_t>(double{NAN});

  // A bit for each of 64 bytes.
  template <bool kAvx2>
  [[gnu::always_inline]] static uint64_t places_of(char wanted, const char* at) {
    uint64_t places = 0;
#ifdef __x86_64__
    if constexpr (kAvx2) {
      for (int i = 0; i < 64; i += 16) {
        const __m128i text = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + i));
        places |= uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(text, _mm_set1_epi8(wanted)))) << i;
      }
      return places;
    }
#endif
    constexpr uint64_t kOnes = 0x0101010101010101, kLow = 0x7f * kOnes;
    for (int i = 0; i < 64; i += 8) {
      const uint64_t word = load_word(at + i) ^ (static_cast<uint8_t>(wanted) * kOnes);
      const uint64_t equal = ~(((word & kLow) + kLow) | word | kLow);
      places |= equal * 0x0002040810204081 >> 56 << i;
    }
    return places;
  }

  // The first eight bytes and the length of four cells.
  [[gnu::always_inline]] void load(size_t cell, Words& words, Words& lengths) const {
    Starts these, next;
    std::memcpy(&these, starts_ + cell, sizeof these);
    std::memcpy(&next, starts_ + cell + 1, sizeof next);
    lengths = Words(__builtin_convertvector(next - these - 1, Signed));
    words = Words{load_word(start(cell)), load_word(start(cell + 1)), load_word(start(cell + 2)),
                  load_word(start(cell + 3))};
  }

  const char* line_ = nullptr;
  size_t count_ = 0;
  int32_t starts_[kLongestLine + 64];
};

}  // namespace feedline
