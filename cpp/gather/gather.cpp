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

void Gather::add_spans(Spans spans, std::vector<Items> columns) {
  const int64_t bounds = std::visit([](auto all) { return std::ssize(all); }, spans);
  require(starts_.size() == 2 && bounds == 2 * starts_[1], "one span a row is needed");
  int64_t entries = std::numeric_limits<int64_t>::max();
  for (const Items& column : columns) {
    require(column.chunks.size() == 1 && column.item_bytes > 0, "one array of items is needed");
    entries = std::min<int64_t>(entries, column.chunks[0].size() / column.item_bytes);
  }
  ragged_.push_back({{}, {entries}, std::move(columns), spans});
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

template <class Places>
Memory Gather::take_dense(const Items& column, Places rows) {
  Memory out = Memory::recycled(rows.size() * column.item_bytes);
  // With a constant size the copy is one move instead of a call.
  const auto copy = [&](auto bytes) {
    // In locals, or each copy would make the compiler load them again.
    std::byte* const to = out.data();
    const auto* const chunks = column.chunks.data();
    const auto item = [=](size_t i) {
      return chunks[rows[i].chunk].data() + rows[i].index * bytes;
    };
    for (size_t i = 0; i < rows.size(); ++i) {
      if (bytes > 8 && i + kRowsAhead < rows.size()) prefetch(item(i + kRowsAhead), bytes);
      std::memcpy(to + i * bytes, item(i), bytes);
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

template <class Places>
void Gather::take_ragged(const RaggedGroup& group, Places rows, size_t& bytes_left,
                         std::vector<Memory>& out) {
  out.push_back(Memory::recycled((rows.size() + 1) * sizeof(int64_t)));
  const auto offsets = out.back().as<int64_t>();
  std::vector<int64_t> firsts(rows.size());
  offsets[0] = 0;
  const auto measure = [&](auto bounds) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i + 2 * kRowsAhead < rows.size()) __builtin_prefetch(bounds(i + 2 * kRowsAhead));
      const int64_t first = bounds(i)[0], end = bounds(i)[1];
      if (first < 0 || end < first || end > group.entries[rows[i].chunk]) {
        throw DamagedOffsets("a row's offsets lie outside its values");
      }
      firsts[i] = first;
      offsets[i + 1] = offsets[i] + (end - first);
    }
  };
  if (group.offsets.empty()) {
    std::visit([&](auto spans) { measure([&](size_t i) { return &spans[2 * rows[i].index]; }); },
               group.spans);
  } else {
    measure([&](size_t i) { return &group.offsets[rows[i].chunk][rows[i].index]; });
  }
  for (const Items& column : group.columns) {
    const size_t item_bytes = column.item_bytes;
    if (offsets.back() * item_bytes > bytes_left) throw OverBudget("these rows are too long");
    bytes_left -= offsets.back() * item_bytes;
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

template <class Places>
std::vector<Memory> Gather::take_places(Places places, size_t most_bytes) const {
  std::vector<Memory> out;
  for (const Items& column : dense_) out.push_back(take_dense(column, places));
  for (const RaggedGroup& group : ragged_) take_ragged(group, places, most_bytes, out);
  return out;
}

std::vector<Memory> Gather::take(std::span<const int64_t> rows, size_t most_bytes) const {
  if (starts_.size() != 2) {
    const std::vector<Place> places = locate(rows);
    return take_places(std::span(places), most_bytes);
  }
  // One chunk needs no search. A row outside it sets the sign bit here.
  uint64_t outside = 0;
  for (const uint64_t row : rows) outside |= row | (starts_[1] - 1 - row);
  if (outside >> 63) throw std::out_of_range("no such row");
  struct InOneChunk {
    std::span<const int64_t> rows;
    size_t size() const { return rows.size(); }
    Place operator[](size_t i) const { return {0, rows[i]}; }
  };
  return take_places(InOneChunk{rows}, most_bytes);
}

}  // namespace feedline
