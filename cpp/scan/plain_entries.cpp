#include "scan/plain_entries.h"

#include <algorithm>
#include <span>

#include "scan/vector_code.h"

namespace feedline {
namespace {

#ifdef __x86_64__

using Bytes = std::array<int8_t, 16>;

// kDigitOrder[size][point] shuffles the digits among `size` bytes to the right, and zeros to their
// left. It passes over the byte at `point`, unless that is the only one.
constexpr auto kDigitOrder = [] {
  std::array<std::array<Bytes, 16>, 16> orders{};
  for (int size = 0; size < 16; ++size) {
    for (int point = 0; point < 16; ++point) {
      const int skipped = point < size && size > 1;
      for (int i = 0; i < 16; ++i) {
        const int digit = i - 16 + size - skipped;
        orders[size][point][i] = static_cast<int8_t>(digit + (skipped && digit >= point));
      }
    }
  }
  return orders;
}();

// kDivisors[negative][n] is for a number with n bytes from its point on.
constexpr auto kDivisors = [] {
  std::array<std::array<double, 16>, 2> divisors{};
  for (int n = 0; n < 16; ++n) divisors[1][n] = -(divisors[0][n] = kExactPowers[n - (n > 0)]);
  return divisors;
}();

WITH_AVX2 __m256i load(const char* at) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
}

WITH_AVX2 __m128i load_half(const void* at) {
  return _mm_loadu_si128(static_cast<const __m128i*>(at));
}

WITH_AVX2 __m256i load_halves(const void* low, const void* high) {
  return _mm256_set_m128i(load_half(high), load_half(low));
}

WITH_AVX2 uint32_t places_of(char wanted, __m256i text) {
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_set1_epi8(wanted), text));
}

// Entries are read in two steps, each short enough for the processor to overlap many of them.
// No branch depends on how many digits a number has.
struct Batch {
  static constexpr size_t kEnough = 96;
  static constexpr size_t kRoom = kEnough + 16 + 4;  // a last window, and a last group of four

  struct RareValue {
    size_t entry;
    const char* token;
    const char* value;
  };

  size_t count, rare_count;
  __m256i digits[kRoom];  // the value's in the low half, the id's in the high one
  double divisors[kRoom];
  RareValue rare[kRoom];  // more than 15 bytes, an exponent, a word or a fault

  // Adds the tokens from `first`, and moves it past them. False if one is not plain.
  template <class Id, bool kFields>
  WITH_AVX2 bool cut_tokens(const char*& first, const char* end, Id* fields) {
    constexpr size_t kSafeDigits = sizeof(Id) == 4 ? 9 : 15;
    const char* at = first;
    size_t entry = 0, rares = 0;
    bool plain = true;
    for (const char* window = at; plain && window <= end && entry < kEnough; window += 64) {
      uint64_t ends = places_of(' ', load(window)) | uint64_t{places_of(' ', load(window + 32))}
                                                         << 32;
      if (end - window < 64) ends = _bzhi_u64(ends, end - window) | uint64_t{1} << (end - window);
      for (; ends; ends = _blsr_u64(ends)) {
        const char* const stop = window + _tzcnt_u64(ends);
        const char* token = at;
        if constexpr (kFields) {
          uint64_t field = 0;
          token = append_digits(at, field) + 1;
          if (static_cast<size_t>(token - at - 2) >= kSafeDigits || token[-1] != ':') break;
          fields[entry] = static_cast<Id>(field);
        }
        const size_t length = stop - token;
        if (length - 3 < kSafeDigits && std::memcmp(stop - 2, ":1", 2) == 0) {  // one-hot data
          const __m128i id = _mm_shuffle_epi8(_mm_sub_epi8(load_half(token), _mm_set1_epi8('0')),
                                              load_half(&kDigitOrder[length - 2][15]));
          if (_mm_movemask_epi8(_mm_adds_epu8(id, _mm_set1_epi8(127 - 9)))) break;
          digits[entry] = _mm256_set_m128i(id, _mm_set_epi64x(int64_t{1} << 56, 0));
          divisors[entry++] = 1;
          at = stop + 1;
          continue;
        }
        const __m256i text = load(token);
        const size_t colon = _tzcnt_u32(places_of(':', text));
        if (colon - 1 >= kSafeDigits || colon + 1 >= length) break;
        const bool negative = token[colon + 1] == '-';
        const size_t start = colon + 1 + negative, size = length - start;
        const size_t point = std::min<size_t>(_tzcnt_u32(places_of('.', text)), length) - start;
        const __m256i found = _mm256_shuffle_epi8(
            _mm256_sub_epi8(load_halves(token + start, token), _mm256_set1_epi8('0')),
            load_halves(&kDigitOrder[size & 15][point & 15], &kDigitOrder[colon][15]));
        const uint32_t others =
            _mm256_movemask_epi8(_mm256_adds_epu8(found, _mm256_set1_epi8(127 - 9)));
        if (others >> 16) break;
        rare[rares] = {entry, at, token + colon + 1};
        rares += (others != 0) | (size - 1 >= 15);
        digits[entry] = found;
        divisors[entry++] = kDivisors[negative][(size - point) & 15];
        at = stop + 1;
      }
      plain = !ends;
    }
    first = at, count = entry, rare_count = rares;
    return plain;
  }

  // For two entries: both values' digits as numbers in the low half, both ids in the high one.
  WITH_AVX2 __m256i join_two(size_t entry) const {
    const __m256i tens = _mm256_set1_epi16(0x010a), hundreds = _mm256_set1_epi32(0x00010064);
    const __m256i fours = _mm256_packus_epi32(
        _mm256_madd_epi16(_mm256_maddubs_epi16(digits[entry], tens), hundreds),
        _mm256_madd_epi16(_mm256_maddubs_epi16(digits[entry + 1], tens), hundreds));
    const __m256i eights = _mm256_madd_epi16(fours, _mm256_set1_epi32(0x00012710));
    return _mm256_add_epi64(_mm256_mul_epu32(eights, _mm256_set1_epi64x(100000000)),
                            _mm256_srli_epi64(eights, 32));
  }

  // Writes up to three entries too many. Digits and divisor are exact, so the quotient is right.
  template <class Real, class Id>
  WITH_AVX2 void convert(Id* ids, Real* values) {
    for (size_t spare = count; spare < count + 3; ++spare) {
      digits[spare] = _mm256_setzero_si256();
      divisors[spare] = 1;
    }
    const __m256d two_to_52 = _mm256_set1_pd(0x1p52);
    for (size_t entry = 0, all = count; entry < all; entry += 4) {
      const __m256i first = join_two(entry), second = join_two(entry + 2);
      const auto bits = __m256d(_mm256_permute2x128_si256(first, second, 0x20));
      const __m256d reals =
          (_mm256_or_pd(bits, two_to_52) - two_to_52) / _mm256_loadu_pd(divisors + entry);
      __m256i keys = _mm256_permute2x128_si256(first, second, 0x31);
      if (sizeof(Id) == 4)
        keys = _mm256_permutevar8x32_epi32(keys, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0));
      std::memcpy(ids + entry, &keys, 4 * sizeof(Id));
      if constexpr (sizeof(Real) == 4) {
        _mm_storeu_ps(values + entry, _mm256_cvtpd_ps(reals));
      } else {
        _mm256_storeu_pd(values + entry, reals);
      }
    }
  }
};

template <class T>
T* room_for_batch(Column& column) {
  return reinterpret_cast<T*>(column.buffer.room(Batch::kRoom * sizeof(T)));
}

template <class Real, class Id, bool kFields>
WITH_AVX2 const char* read_entries(const char* at, const char* end, Column* fields, Column& ids,
                                   Column& values) {
  Batch batch;
  for (bool plain = true; plain && at < end;) {
    plain = batch.cut_tokens<Id, kFields>(at, end, kFields ? room_for_batch<Id>(*fields) : nullptr);
    Real* const reals = room_for_batch<Real>(values);
    batch.convert(room_for_batch<Id>(ids), reals);
    for (auto [entry, token, value] : std::span(batch.rare, batch.rare_count)) {
      if (parse_real(value, reals[entry]) != Parsed::kOk || (*value != ' ' && value != end)) {
        at = token, batch.count = entry, plain = false;
        break;
      }
    }
    if (kFields) fields->buffer.advance(batch.count * sizeof(Id));
    ids.buffer.advance(batch.count * sizeof(Id));
    values.buffer.advance(batch.count * sizeof(Real));
  }
  return std::min(at, end);
}

template <class Real>
PlainEntries for_ids(Type id, bool fields) {
  if (id == Type::kInt32) {
    return fields ? read_entries<Real, uint32_t, true> : read_entries<Real, uint32_t, false>;
  }
  return fields ? read_entries<Real, uint64_t, true> : read_entries<Real, uint64_t, false>;
}

#endif

}  // namespace

PlainEntries plain_entries([[maybe_unused]] Type real, [[maybe_unused]] Type id,
                           [[maybe_unused]] bool fields) {
#ifdef __x86_64__
  if (use_avx2()) {
    return real == Type::kFloat32 ? for_ids<float>(id, fields) : for_ids<double>(id, fields);
  }
#endif
  return nullptr;
}

}  // namespace feedline
