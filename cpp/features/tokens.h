// The values of a categorical column. With k fields, entry i belongs to field i % k.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>
#include <variant>

#include "random.h"

namespace feedline {

struct Numbers {
  using Key = int64_t;
  std::span<const int64_t> values;
  bool is_signed;

  size_t size() const { return values.size(); }
  Key operator[](size_t i) const { return values[i]; }
  void fetch(size_t i) const { __builtin_prefetch(&values[i]); }
};

class Texts {
 public:
  using Key = std::string_view;

  Texts(std::span<const int64_t> offsets, std::span<const uint8_t> bytes)
      : offsets_(offsets), bytes_(reinterpret_cast<const char*>(bytes.data())) {
    if (offsets.empty() || offsets[0] < 0 || offsets.back() > std::ssize(bytes) ||
        !std::ranges::is_sorted(offsets))
      throw std::invalid_argument("the offsets of a text column lie outside its bytes");
  }

  size_t size() const { return offsets_.size() - 1; }
  Key operator[](size_t i) const { return {bytes_ + offsets_[i], bytes_ + offsets_[i + 1]}; }
  void fetch(size_t i) const { __builtin_prefetch(&offsets_[i]); }

 private:
  std::span<const int64_t> offsets_;
  const char* bytes_;
};

inline bool is_missing(int64_t number, bool is_signed) { return is_signed && number == -1; }
inline bool is_missing(std::string_view text, bool) { return text.empty(); }

template <class Key>
uint64_t hash_of(Key key) {
  const uint128 product = uint128(std::hash<Key>()(key) ^ 0x2545f4914f6cdd1d) * kGoldenGamma;
  return uint64_t(product) ^ uint64_t(product >> 64);
}

inline void expect_sizes(bool agree) {
  if (!agree) throw std::invalid_argument("the arrays of a feature do not agree in size");
}

}  // namespace feedline
