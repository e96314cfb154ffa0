#pragma once

#include <string>
#include <vector>

#include "features/tokens.h"

namespace feedline {

// XXH32 of each field's prefix and the value's text, modulo `buckets`. A missing value has no text,
// and a number's is decimal or at least eight hexadecimal digits. The seed is 0, or if `chained`
// what `out` holds.
void hash_tokens(const std::variant<Numbers, Texts>& tokens,
                 const std::vector<std::string>& prefixes, bool hex, uint64_t buckets, bool chained,
                 std::span<uint32_t> out);

}  // namespace feedline
