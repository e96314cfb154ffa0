#include "gather/gather.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

namespace feedline {
namespace {

// Shuffled rows miss every cache, so each is asked for this many rows before it is copied.
constexpr size_t kRowsAhead = 12;
constexpr size_t kMostPrefetchedBytes = 512;

void prefetch(const uint8_t* bytes, size_t count) {
  count = std::min(count, kMostPrefetchedBytes);
  for (size_t at = 0; at < count; at += 64) __builtin_prefetch(bytes + at);
  __builtin_prefetch(bytes + count);
}

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

}  // namespace

Gather::Gather(std::vector<int64_t> starts) : starts_(std::move(starts)) {
  require(!starts_.empty() && starts_[0] == 0 && std::ranges::is_sorted(starts_),
          "chunk starts must rise from 0");
  while (static_cast<size_t>(starts_.back() >> shift_) > 16 * starts_.size()) ++shift_;
  uint32_t chunk = 0;
  for (int64_t row = 0; row < starts_.back(); row += int64_t{1} << shift_) {
    while (starts_[chunk + 1] <= row) ++chunk;
    first_chunk_.push_back(chunk);
  }
}

void Gather::add_dense(Items column) {
  require(column.chunks.size() + 1 == starts_.size(), "one array a chunk is needed");
  for (size_t c = 0; c < column.chunks.size(); ++c) {
    require(column.chunks[c].size() == (starts_[c + 1] - starts_[c]) * column.item_bytes,
            "an array does not have its chunk's rows");
  }
  dense_.push_back(std::move(column));
}

void Gather::add_ragged(std::vector<std::span<const int64_t>> offsets, std::vector<Items> columns) {
  require(offsets.size() + 1 == starts_.size(), "one array of offsets a chunk is needed");
  std::vector<int64_t> entries(offsets.size(), std::numeric_limits<int32_t>::max() * int64_t{512});
  for (size_t c = 0; c < offsets.size(); ++c) {
    require(std::ssize(offsets[c]) == starts_[c + 1] - starts_[c] + 1,
            "offsets do not have their chunk's rows");
    for (const Items& column : columns) {
      require(column.chunks.size() == offsets.size(), "one array a chunk is needed");
      if (column.item_bytes == 0) continue;
      entries[c] = std::min<int64_t>(entries[c], column.chunks[c].size() / column.item_bytes);
    }
  }
  ragged_.push_back({std::move(offsets), std::move(entries), std::move(columns)});
}

std::vector<Gather::Place> Gather::locate(std::span<const int64_t> rows) const {
  std::vector<Place> places(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const int64_t row = rows[i];
    if (row < 0 || row >= starts_.back()) throw std::out_of_range("no such row");
    size_t chunk = first_chunk_[row >> shift_];
    while (starts_[chunk + 1] <= row) ++chunk;
    places[i] = {chunk, row - starts_[chunk]};
  }
  return places;
}

Memory Gather::take_dense(const Items& column, std::span<const Place> rows) {
  Memory out = Memory::recycled(rows.size() * column.item_bytes);
  // With a constant size the copy is one move instead of a call.
  const auto copy = [&](auto bytes) {
    const auto item = [&](size_t i) {
      return column.chunks[rows[i].chunk].data() + rows[i].index * bytes;
    };
    for (size_t i = 0; i < rows.size(); ++i) {
      if (bytes > 8 && i + kRowsAhead < rows.size()) prefetch(item(i + kRowsAhead), bytes);
      std::memcpy(out.data() + i * bytes, item(i), bytes);
    }
  };
  if (column.item_bytes == 4) {
    copy(std::integral_constant<size_t, 4>());
  } else if (column.item_bytes == 8) {
    copy(std::integral_constant<size_t, 8>());
  } else if (column.item_bytes > 0) {
    copy(column.item_bytes);
  }
  return out;
}

void Gather::take_ragged(const RaggedGroup& group, std::span<const Place> rows,
                         std::vector<Memory>& out) {
  out.push_back(Memory::recycled((rows.size() + 1) * sizeof(int64_t)));
  const auto offsets = out.back().as<int64_t>();
  const auto bounds = [&](size_t i) { return &group.offsets[rows[i].chunk][rows[i].index]; };
  std::vector<int64_t> firsts(rows.size());
  offsets[0] = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + 2 * kRowsAhead < rows.size()) __builtin_prefetch(bounds(i + 2 * kRowsAhead));
    const int64_t first = bounds(i)[0], end = bounds(i)[1];
    if (first < 0 || end < first || end > group.entries[rows[i].chunk]) {
      throw DamagedOffsets("a row's offsets lie outside its values");
    }
    firsts[i] = first;
    offsets[i + 1] = offsets[i] + (end - first);
  }
  for (const Items& column : group.columns) {
    const size_t item_bytes = column.item_bytes;
    std::byte* values = out.emplace_back(Memory::recycled(offsets.back() * item_bytes)).data();
    const auto from = [&](size_t i) {
      return column.chunks[rows[i].chunk].data() + firsts[i] * item_bytes;
    };
    const auto bytes = [&](size_t i) { return (offsets[i + 1] - offsets[i]) * item_bytes; };
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i + kRowsAhead < rows.size()) prefetch(from(i + kRowsAhead), bytes(i + kRowsAhead));
      if (bytes(i) > 0) std::memcpy(values + offsets[i] * item_bytes, from(i), bytes(i));
    }
  }
}

std::vector<Memory> Gather::take(std::span<const int64_t> rows) const {
  const std::vector<Place> places = locate(rows);
  std::vector<Memory> out;
  for (const Items& column : dense_) out.push_back(take_dense(column, places));
  for (const RaggedGroup& group : ragged_) take_ragged(group, places, out);
  return out;
}

}  // namespace feedline
