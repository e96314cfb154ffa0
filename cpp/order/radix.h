// A radix sort of 64-bit words. The speed of NumPy's sort varies widely among processors.
#pragma once

#include <cstdint>
#include <span>

namespace feedline {

// Sorts in place. It takes 2 MB of spare memory.
void sort_words(std::span<uint64_t> words);

}  // namespace feedline
