// The columns that a scanner fills.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "scan/buffer.h"
#include "scan/numbers.h"

namespace feedline {

enum class Type { kInt32, kInt64, kUint64, kFloat32, kFloat64 };

inline size_t size_of(Type type) { return type == Type::kInt32 || type == Type::kFloat32 ? 4 : 8; }

class Column {
 public:
  // With `offsets` the column is ragged. With a `width` each row, or each entry, has that many.
  Column(std::string name, Type type, const Column* offsets = nullptr, size_t width = 0)
      : name(std::move(name)),
        type(type),
        item_bytes(size_of(type)),
        offsets(offsets),
        width(width) {}

  size_t size() const { return buffer.size() >> (item_bytes == 4 ? 2 : 3); }
  void shrink_to(size_t items) { buffer.shrink_to(items * item_bytes); }

  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(buffer.data());
  }

  // T must have the size of the column's type.
  template <class T>
  void push(T value) {
    *reinterpret_cast<T*>(buffer.room(sizeof value)) = value;
    buffer.advance(sizeof value);
  }
  // For a column of any integer type; the caller has checked the range.
  void push_integer(uint64_t value) {
    item_bytes == 4 ? push(static_cast<uint32_t>(value)) : push(value);
  }
  // For a column of either real type.
  void push_real(double value) { item_bytes == 4 ? push(static_cast<float>(value)) : push(value); }

  // These parse a number as in numbers.h and add it. A fault adds something too: throw BadLine.
  [[gnu::always_inline]] Parsed read_real(const char*& at, char point = '.') {
    return item_bytes == 4 ? read<float>(at, point) : read<double>(at, point);
  }
  [[gnu::always_inline]] Parsed read_id(const char*& at) {
    uint64_t id;
    const Parsed parsed = parse_unsigned(at, id);
    push_integer(id);
    return id > largest_id() ? Parsed::kTooLarge : parsed;
  }
  uint64_t largest_id() const {
    return type == Type::kInt64 ? INT64_MAX : type == Type::kInt32 ? INT32_MAX : UINT64_MAX;
  }

  std::string name;  // empty for offsets
  Type type;
  size_t item_bytes;
  const Column* offsets;
  size_t width;
  bool hidden = false;  // left out of this block's result
  Buffer buffer;

 private:
  template <class Real>
  [[gnu::always_inline]] Parsed read(const char*& at, char point) {
    Real value;
    const Parsed parsed = parse_real(at, value, point);
    push(value);
    return parsed;
  }
};

}  // namespace feedline
