// The fast path of criteo and orders: bare cells of up to eight bytes, several at a time.
//
// No branch depends on how long a cell is. The code uses the compiler's own vectors and is inlined,
// so it runs anywhere, and as AVX2 within a function that is compiled for that.
#pragma once

#include <algorithm>
#include <cmath>

#include "scan/numbers.h"
#include "scan/vector_code.h"

namespace feedline {

template <class T, size_t kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};

// For each byte, the places of its set bits counted from 1, and how many they are.
inline constexpr auto kSetBits = [] {
  struct {
    std::array<uint16_t, 8> places[256];
    uint8_t counts[256];
  } set{};
  for (int byte = 0; byte < 256; ++byte) {
    for (uint16_t bit = 0; bit < 8; ++bit) {
      if (byte >> bit & 1) set.places[byte][set.counts[byte]++] = bit + 1;
    }
  }
  return set;
}();

template <bool kAvx2>
class PlainCells {
 public:
  // Finds the cells of a line that has kPadding bytes after it. False if it is too long.
  [[gnu::always_inline]] bool cut(const char* at, const char* end, char separator) {
    const size_t size = end - at;
    if (size > kLongestLine) return false;
    line_ = at;
    starts_[0] = 0;
    size_t found = 1;
    Starts offset = {};
    for (size_t window = 0; window < size; window += 64) {
      __builtin_prefetch(at + window + kAhead);
      uint64_t places = places_of(separator, at + window);
      places &= ~uint64_t{0} >> (64 - std::min<size_t>(size - window, 64));
      for (int i = 0; i < 8; ++i, places >>= 8, offset += 8) {
        put(found, std::bit_cast<Starts>(kSetBits.places[places & 0xff]) + offset);
        found += kSetBits.counts[places & 0xff];
      }
    }
    count_ = found;
    // Up to 31 cells past the last may be read, and are empty.
    offset = Starts{1, 2, 3, 4, 5, 6, 7, 8} + static_cast<uint16_t>(size);
    for (int i = 0; i < 32; i += 8, offset += 8) put(found + i, offset);
    return true;
  }

  size_t count() const { return count_; }
  const char* start(size_t cell) const { return line_ + starts_[cell]; }

  // Reads `count` integers, NaN for an empty cell, and writes up to three more that mean nothing.
  // False if a cell holds anything else, or with kPositive is not above 0.
  template <bool kPositive, class Real>
  [[gnu::always_inline]] bool read_integers(size_t first, size_t count, Real* out) const {
    Words wrong = {};
    for (size_t i = 0; i < count; i += kLanes) {
      Words words, lengths;
      load(first + i, words, lengths);
      const Words negative = kPositive ? Words{} : Words((words & 0xff) == '-');
      const Words shift = (32 - 4 * lengths) & 63;  // twice, since all 64 bits may have to go
      words = ((words + (negative & ('0' - '-'))) ^ kZeros) << shift << shift;
      const Words others = Words(Bytes(words) > 9) | (8 - lengths) >> 63;
      words = Words(Ints(Shorts(words) * 2561 >> 8) * 6553601 >> 16);
      words = Words(Ints(words) * 10000 + Ints(words >> 32)) & 0xffffffff;
      const Words unfit = Words(words == 0) & (kPositive ? ~Words{} : negative);  // "-", or "-0"
      Words wanted;
      std::memcpy(&wanted, kWanted + 4 - std::min(count - i, kLanes), sizeof wanted);
      wrong |= (others | unfit) & wanted;
      // Below 2^52 an integer is the low bits of the double that is 2^52 larger.
      Words reals = Words(Doubles(words | std::bit_cast<uint64_t>(0x1p52)) - 0x1p52);
      if (!kPositive) reals |= negative << 63 | (Words(lengths == 0) & kNan);
      using Reals = typename VectorOf<Real, kLanes * sizeof(Real)>::Type;
      const Reals values = __builtin_convertvector(Doubles(reals), Reals);
      std::memcpy(out + i, &values, sizeof values);
      if (kPositive) __builtin_prefetch(out + i + kAhead / 4, 1);
    }
    return is_zero(wrong);
  }

  // Reads the last `count` cells as eight hex digits or, if empty, -1. It writes up to three more.
  [[gnu::always_inline]] bool read_tokens(size_t first, size_t count, int64_t* out) const {
    Words wrong = {};
    for (size_t i = 0; i < count; i += kLanes) {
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
      __builtin_prefetch(out + i + kAhead / 8, 1);
    }
    return is_zero(wrong);
  }

 private:
  static constexpr size_t kAhead = 1024;  // bytes of text and output that are prefetched
  static constexpr size_t kLongestLine = 1024, kLanes = kAvx2 ? 4 : 2;
  static constexpr uint64_t kZeros = 0x3030303030303030;
  static constexpr uint64_t kNan = std::bit_cast<uint64_t>(double{NAN});
  static constexpr int64_t kWanted[] = {-1, -1, -1, -1, 0, 0, 0, 0};

  using Bytes = typename VectorOf<uint8_t, 8 * kLanes>::Type;
  using Shorts = typename VectorOf<uint16_t, 8 * kLanes>::Type;
  using Ints = typename VectorOf<uint32_t, 8 * kLanes>::Type;
  using Words = typename VectorOf<uint64_t, 8 * kLanes>::Type;
  using Doubles = typename VectorOf<double, 8 * kLanes>::Type;
  using Starts = typename VectorOf<uint16_t, 16>::Type;

  // A bit for each of 64 bytes.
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

  [[gnu::always_inline]] static bool is_zero(const Words& words) {
    return !(words[0] | words[1] | words[kLanes - 2] | words[kLanes - 1]);
  }

  void put(size_t cell, Starts starts) { std::memcpy(starts_ + cell, &starts, sizeof starts); }

  // The first eight bytes and the length of the cells from `cell` on.
  [[gnu::always_inline]] void load(size_t cell, Words& words, Words& lengths) const {
    const auto word = [&](size_t lane) { return load_word(start(cell + lane)); };
    Starts these, next;
    std::memcpy(&these, starts_ + cell, sizeof these);
    std::memcpy(&next, starts_ + cell + 1, sizeof next);
    const uint64_t sizes = std::bit_cast<std::array<uint64_t, 2>>(next - these - 1)[0];
    if constexpr (kAvx2) {
      words = Words{word(0), word(1), word(2), word(3)};
      lengths = (Words{} + sizes) >> Words{0, 16, 32, 48} & 0xffff;
    } else {
      words = Words{word(0), word(1)};
      lengths = Words{sizes, sizes >> 16} & 0xffff;
    }
  }

  const char* line_;
  size_t count_;
  uint16_t starts_[kLongestLine + 64];
};

}  // namespace feedline
