// Vector code is chosen at run time, so that one build runs on every x86-64.
#pragma once

#include <atomic>

#ifdef __x86_64__
#include <immintrin.h>
#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2")))
#endif

namespace feedline {

inline std::atomic<bool> vector_code_allowed = true;

// For tests. It holds for the scanners that are made afterwards.
inline void allow_vector_code(bool allowed) { vector_code_allowed = allowed; }

inline bool use_avx2() {
#ifdef __x86_64__
  return vector_code_allowed && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

}  // namespace feedline
