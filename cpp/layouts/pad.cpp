#include <algorithm>

#include "layouts/layouts.h"

namespace feedline {

std::pair<size_t, size_t> longest_row(Ints offsets, size_t entries) {
  if (offsets.empty() || offsets[0] != 0 || offsets.back() != int64_t(entries) ||
      !std::ranges::is_sorted(offsets))
    throw std::invalid_argument("a Ragged's offsets must rise from 0 to the number of its values");
  std::pair<size_t, size_t> longest;
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    const size_t length = offsets[row + 1] - offsets[row];
    if (length > longest.second) longest = {row, length};
  }
  return longest;
}

void pad(Bytes values, Ints offsets, const Padding& padding, std::span<uint8_t> out,
         std::span<int64_t> lengths, std::span<bool> mask) {
  const auto& [item, kept, keep_last, left, terminal, zero_filling] = padding;
  const size_t rows = lengths.size(), ending = terminal.has_value();
  require(offsets.size() == rows + 1 && out.size() == mask.size() * item);
  require(!terminal || terminal->size() == item);
  longest_row(offsets, item ? values.size() / item : offsets.back());
  const size_t width = rows ? mask.size() / rows : 0;
  for (size_t row = 0; row < rows; ++row) {
    const size_t count = std::min<size_t>(offsets[row + 1] - offsets[row], kept);
    require(count + ending <= width);
    const size_t from = keep_last ? offsets[row + 1] - count : offsets[row];
    const size_t to = row * width + (left ? width - count - ending : 0);
    uint8_t* end = std::copy_n(values.data() + from * item, count * item, out.data() + to * item);
    if (terminal) std::ranges::copy(*terminal, end);
    std::fill_n(mask.data() + to, count + ending, true);
    const size_t gap = left ? row * width : to + count + ending, gaps = width - count - ending;
    std::fill_n(mask.data() + gap, gaps, false);
    if (zero_filling) std::fill_n(out.data() + gap * item, gaps * item, 0);
    lengths[row] = count + ending;
  }
}

}  // namespace feedline
