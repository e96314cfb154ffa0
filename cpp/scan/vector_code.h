// Vector code is chosen at run time, so that one build runs on every x86-64.
#pragma once

#include <atomic>

#ifdef __x86_64__
#include <immintrin.h>
#define WITH_AVX2 __attribute__((target("avx2,bmi,bmi2")))
#else
#define WITH_AVX2
#endif

namespace feedline {

inline std::atomic<bool> vector_code_allowed = true;

// Lets tests run the code for processors without AVX2, in scanners that are made afterwards.
inline void allow_vector_code(bool allowed) { vector_code_allowed = allowed; }

inline bool use_avx2() {
#ifdef __x86_64__
  return vector_code_allowed && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

// Calls a scanner's always-inlined `read_plain`, compiled for AVX2 if the processor has it.
class FastPath {
 public:
  bool read(auto& scanner, const char* at, const char* end) const {
    return avx2_ ? with_avx2(scanner, at, end) : scanner.template read_plain<false>(at, end);
  }

 private:
  WITH_AVX2 static bool with_avx2(auto& scanner, const char* at, const char* end) {
    return scanner.template read_plain<true>(at, end);
  }

  const bool avx2_ = use_avx2();
};

}  // namespace feedline
