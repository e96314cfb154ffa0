// The grammar of JSON (RFC 8259), with the words NaN and Infinity that Python writes.
//
// The text is one line: it holds a CR or LF further on, and kPadding readable bytes after that.
// Each function reads at `at`, returns the place after what it has read, or throws NoJson.
#pragma once

#include <string>
#include <string_view>

#include "scan/scanner.h"

namespace feedline {

struct NoJson {
  const char* at;
  const char* expected;
};

// The first quote, backslash or control character or, with kAscii, byte that is no ASCII.
template <bool kAscii>
[[gnu::always_inline]] inline const char* find_in_string(const char* at) {
#ifdef __SSE2__
  for (;; at += 16) {
    const __m128i text = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
    const auto is = [&](char c) { return _mm_cmpeq_epi8(text, _mm_set1_epi8(c)); };
    const __m128i low = kAscii ? _mm_cmplt_epi8(text, _mm_set1_epi8(' '))
                               : _mm_cmpeq_epi8(_mm_min_epu8(text, _mm_set1_epi8(' ' - 1)), text);
    if (const unsigned found = _mm_movemask_epi8(is('"') | is('\\') | low)) {
      return at + std::countr_zero(found);
    }
  }
#else
  while (*at != '"' && *at != '\\' && uint8_t(*at) >= ' ' && !(kAscii && uint8_t(*at) > 127)) ++at;
  return at;
#endif
}

// What is wrong with a string that the grammar allows.
enum class TextFault { kNone, kNotUtf8, kHalfSurrogate };

const char* read_odd_string(const char* at, Buffer& out, TextFault& fault);
const char* skip_odd_string(const char* at);
const char* skip_container(const char* at);

// Adds the string whose quote is at `at` to `out`, as UTF-8. It sets `fault` only if there is one.
[[gnu::always_inline]] inline const char* read_string(const char* at, Buffer& out,
                                                      TextFault& fault) {
  const char* const end = find_in_string<true>(++at);
  if (*end != '"') return read_odd_string(at, out, fault);
  const size_t size = end - at;
  std::byte* const room = out.room(size + 32);
  for (size_t done = 0; done < size; done += 32) std::memcpy(room + done, at + done, 32);
  out.advance(size);
  return end + 1;
}

[[gnu::always_inline]] inline const char* skip_string(const char* at) {
  at = find_in_string<false>(at + 1);
  return *at == '"' ? at + 1 : skip_odd_string(at);
}

[[gnu::always_inline]] inline const char* skip_mark(const char* at, char mark,
                                                    const char* expected) {
  if (*at != mark) throw NoJson{at, expected};
  return at + 1;
}

[[gnu::always_inline]] inline const char* skip_word(const char* at, std::string_view word) {
  if (std::memcmp(at, word.data(), word.size())) throw NoJson{at, "a value"};
  return at + word.size();
}

// A number's digits before the point. `size` wraps around past 19 of them.
[[gnu::always_inline]] inline const char* read_whole_part(const char* at, uint64_t& size) {
  size = 0;
  if (*at == '0') return at + 1;
  if (!is_digit(*at)) throw NoJson{at, "a value"};
  return append_digits(at, size);
}

// A number's fraction and exponent, either of which may be absent.
[[gnu::always_inline]] inline const char* skip_fraction(const char* at) {
  const auto skip_digits = [](const char* first) {
    if (!is_digit(*first)) throw NoJson{first, "a digit"};
    uint64_t unused = 0;
    return append_digits(first, unused);
  };
  if (*at == '.') at = skip_digits(at + 1);
  return (*at | 0x20) == 'e' ? skip_digits(at + 1 + (at[1] == '+' || at[1] == '-')) : at;
}

// Checks a value's grammar and nothing else, at any depth.
[[gnu::always_inline]] inline const char* skip_value(const char* at) {
  switch (*at) {
    case '"':
      return skip_string(at);
    case '[':
    case '{':
      return skip_container(at);
    case 't':
      return skip_word(at, "true");
    case 'f':
      return skip_word(at, "false");
    case 'n':
      return skip_word(at, "null");
    case 'N':
      return skip_word(at, "NaN");
  }
  at += *at == '-';
  uint64_t unused;
  return *at == 'I' ? skip_word(at, "Infinity") : skip_fraction(read_whole_part(at, unused));
}

inline constexpr const char* kExpectedKey = "a key in double quotes";

}  // namespace feedline
