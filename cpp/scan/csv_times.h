// Dates and times from text, as counts since 1970.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace feedline {

struct Time {
  int64_t micros;
  int64_t nanos;  // to be added, and less than a microsecond
  bool zoned;     // false for text without an offset, which is counted as if it were in UTC
};

// `pattern` is "iso", a unit of counts since 1970 ("s", "ms", "us" or "ns"), or one of strptime's
// with the codes %Y %y %m %d %H %I %M %S %f %z %b %B %p.
// Gives nothing unless all of `text` fits it and names a time that exists, before the year 10000.
std::optional<Time> parse_time(std::string_view text, std::string_view pattern);

}  // namespace feedline
