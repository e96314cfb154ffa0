#include "scan/writer.h"

#include <algorithm>
#include <stdexcept>

namespace feedline {
namespace {

template <class T>
T item(const Cell& cell, size_t entry) {
  T value;
  std::memcpy(&value, cell.numbers.data() + entry * sizeof value, sizeof value);
  return value;
}

char* write_item(char* out, const Cell& cell, size_t entry) {
  switch (cell.type) {
    case Type::kInt32:
      return write_number(out, int64_t{item<int32_t>(cell, entry)});
    case Type::kInt64:
      return write_number(out, item<int64_t>(cell, entry));
    case Type::kUint64:
      return write_number(out, item<uint64_t>(cell, entry));
    case Type::kFloat32:
      return write_number(out, item<float>(cell, entry));
    default:
      return write_number(out, item<double>(cell, entry));
  }
}

char* write_text(char* out, std::string_view text) {
  if (text.size() == 1) *out = text[0];
  if (text.size() > 1) std::memcpy(out, text.data(), text.size());
  return out + text.size();
}

// The most that the part can write; and the check of its sizes.
size_t most_bytes(const LinePart& part, size_t rows) {
  size_t entries = rows;
  if (part.offsets) {
    if (part.offsets->size() != rows + 1 || part.offsets->front() < 0 ||
        !std::ranges::is_sorted(*part.offsets)) {
      throw std::invalid_argument("the offsets do not fit the rows");
    }
    entries = part.offsets->back();
  }
  size_t bytes = part.lead ? rows * part.lead->size() : 0;
  for (const Cell& cell : part.cells) {
    if (cell.numbers.size() / size_of(cell.type) < entries) {
      throw std::invalid_argument("a row's offsets lie outside its values");
    }
    bytes += entries * (cell.before.size() + kLongestNumber + cell.after.size());
  }
  return bytes;
}

}  // namespace

Buffer write_lines(std::span<const LinePart> parts, size_t rows, Style style) {
  size_t most = rows + kPadding;
  for (const LinePart& part : parts) most += most_bytes(part, rows);
  Buffer buffer;
  buffer.reserve(most);
  char* const first = reinterpret_cast<char*>(buffer.room(most));
  char* out = first;
  for (size_t row = 0; row < rows; ++row) {
    const char* line = out;
    for (const LinePart& part : parts) {
      const size_t start = part.offsets ? (*part.offsets)[row] : row;
      const size_t stop = part.offsets ? (*part.offsets)[row + 1] : row + 1;
      const std::string* lead = part.lead ? &*part.lead : nullptr;
      for (size_t entry = start; entry < stop; ++entry) {
        for (const Cell& cell : part.cells) {
          std::string_view before = lead ? *lead : cell.before;
          if (out == line && !style.indent && before.starts_with(' ')) before.remove_prefix(1);
          char* number = write_text(out, before);
          out = write_item(number, cell, entry);
          if (style.mark_reals && cell.type >= Type::kFloat32 &&
              std::all_of(number + (*number == '-'), out, is_digit)) {
            out = write_text(out, ".0");
          }
          out = write_text(out, cell.after);
          lead = nullptr;
        }
      }
    }
    *out++ = '\n';
  }
  buffer.advance(out - first + kPadding);
  return buffer;
}

}  // namespace feedline
