// Dates and times from text, as microseconds since 1970 in UTC.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace feedline {

// `pattern` is "iso", or one of strptime's with the codes %Y %y %m %d %H %I %M %S %f %z %b %B %p.
// Gives nothing unless all of `text` fits it and names a day and time that exist.
std::optional<int64_t> parse_time(std::string_view text, std::string_view pattern);

}  // namespace feedline
