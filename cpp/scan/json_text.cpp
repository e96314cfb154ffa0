#include "scan/json_text.h"

#include <charconv>

namespace feedline {
namespace {

void append(Buffer& out, const char* bytes, size_t size) {
  std::memcpy(out.room(size + 1), bytes, size);
  out.advance(size);
}

void append_character(Buffer& out, uint32_t code) {
  const int size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  char bytes[4];
  for (int i = size - 1; i > 0; --i, code >>= 6) bytes[i] = char(0x80 | (code & 0x3f));
  bytes[0] = char(size == 1 ? code : (0xff00 >> size) | code);
  append(out, bytes, size);
}

// The bytes of the character at `at`, which is no ASCII, or 0 if it is no UTF-8 (RFC 3629).
int character_size(const char* at) {
  const auto within = [&](int i, int least, int most) {
    return least <= uint8_t(at[i]) && uint8_t(at[i]) <= most;
  };
  const uint8_t lead = *at;
  const int least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const int most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (!within(0, 0xc2, 0xf4) || !within(1, least, most)) return 0;
  if (lead < 0xe0) return 2;
  if (!within(2, 0x80, 0xbf)) return 0;
  return lead < 0xf0 ? 3 : within(3, 0x80, 0xbf) ? 4 : 0;
}

// Reads the escape at `at`. Any other byte there is a control character, such as the line's end.
const char* read_escape(const char* at, uint32_t& code) {
  if (*at != '\\') throw NoJson{at, "the closing quote"};
  if (at[1] == 'u') {
    if (std::from_chars(at + 2, at + 6, code, 16).ptr != at + 6) {
      throw NoJson{at, "four hex digits after \\u"};
    }
    return at + 6;
  }
  const size_t found = std::string_view("\"\\/bfnrt").find(at[1]);
  if (found == std::string_view::npos) throw NoJson{at, "an escape such as \\n or \\\\"};
  code = "\"\\/\b\f\n\r\t"[found];
  return at + 2;
}

bool is_surrogate(uint32_t code, uint32_t first) { return code - first < 0x400; }

const char* skip_key(const char* at) {
  if (*at != '"') throw NoJson{at, kExpectedKey};
  return skip_blanks(skip_mark(skip_blanks(skip_string(at)), ':', "\":\""));
}

}  // namespace

const char* read_odd_string(const char* at, Buffer& out, TextFault& fault) {
  for (const char* copied = at;;) {
    at = find_in_string<true>(at);
    if (uint8_t(*at) > 127) {
      for (int size; uint8_t(*at) > 127; at += size) {
        if (!(size = character_size(at))) fault = TextFault::kNotUtf8, size = 1;
      }
      continue;
    }
    append(out, copied, at - copied);
    if (*at == '"') return at + 1;
    uint32_t code, second;
    at = read_escape(at, code);
    if (is_surrogate(code, 0xd800) && *at == '\\') {
      at = read_escape(at, second);
      if (is_surrogate(second, 0xdc00)) code = 0x10000 + ((code & 0x3ff) << 10 | (second & 0x3ff));
    }
    if (is_surrogate(code, 0xd800) || is_surrogate(code, 0xdc00)) fault = TextFault::kHalfSurrogate;
    append_character(out, code);
    copied = at;
  }
}

const char* skip_odd_string(const char* at) {
  for (uint32_t unused; *at != '"';) at = find_in_string<false>(read_escape(at, unused));
  return at + 1;
}

const char* skip_container(const char* at) {
  std::string closers;  // of the containers that are open
  for (;;) {
    if (*at == '[' || *at == '{') {
      closers += *at == '[' ? ']' : '}';
      at = skip_blanks(at + 1);
      if (*at != closers.back()) {
        if (closers.back() == '}') at = skip_key(at);
        continue;
      }
    } else {
      at = skip_blanks(skip_value(at));
    }
    for (; *at == closers.back(); at = skip_blanks(at + 1)) {
      closers.pop_back();
      if (closers.empty()) return at + 1;
    }
    const bool in_object = closers.back() == '}';
    at = skip_blanks(skip_mark(at, ',', in_object ? "\",\" or \"}\"" : "\",\" or \"]\""));
    if (in_object) at = skip_key(at);
  }
}

}  // namespace feedline
