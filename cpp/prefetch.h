// Asks for memory that a loop will need soon.
#pragma once

#include <cstdint>
#include <span>

namespace feedline {

// `place` may lie outside `values`, where a pointer may not even point.
template <class T>
void prefetch(std::span<T> values, int64_t place) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(values.data()) + place * sizeof(T);
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

}  // namespace feedline
