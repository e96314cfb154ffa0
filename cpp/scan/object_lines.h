// The quick check of a block of JSON Lines, before pyarrow parses it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace feedline {

// The number of lines if each starts with "{" and ends in LF or CRLF, as nearly always. Else 0.
inline size_t count_object_lines(std::span<const uint8_t> text) {
  if (text.empty() || text.front() != '{' || text.back() != '\n') return 0;
  // Without branches and with sums of one byte, the compiler makes vector code of the inner loop.
  constexpr size_t kRun = 224;
  size_t lines = 1;
  for (size_t start = 0; start + 1 < text.size(); start += kRun) {
    const uint8_t* run = text.data() + start;
    const size_t count = std::min(kRun, text.size() - 1 - start);
    uint8_t feeds = 0, odd = 0;
    for (size_t at = 0; at < count; ++at) {
      const uint8_t byte = run[at], next = run[at + 1];
      feeds += byte == '\n';
      odd |= ((byte == '\n') & (next != '{')) | ((byte == '\r') & (next != '\n'));
    }
    if (odd) return 0;
    lines += feeds;
  }
  return lines;
}

}  // namespace feedline
