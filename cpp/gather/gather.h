// Copies chosen rows out of chunks of flat arrays.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "memory.h"

namespace feedline {

// Offsets may come from a file, so each is checked when it is used.
struct DamagedOffsets : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// One array a chunk, of items of the same size.
struct Items {
  std::vector<std::span<const uint8_t>> chunks;
  size_t item_bytes;
};

class Gather {
 public:
  // `starts` has the first row of each chunk, and then the number of rows.
  explicit Gather(std::vector<int64_t> starts);

  // A column with one item a row.
  void add_dense(Items column);
  // Ragged columns that share their offsets.
  void add_ragged(std::vector<std::span<const int64_t>> offsets, std::vector<Items> columns);

  // Each dense column; then for each ragged group its offsets and its columns. Thread-safe.
  std::vector<Memory> take(std::span<const int64_t> rows) const;

 private:
  struct Place {
    size_t chunk;
    int64_t index;
  };
  struct RaggedGroup {
    std::vector<std::span<const int64_t>> offsets;
    std::vector<int64_t> entries;  // what the shortest column holds, for each chunk
    std::vector<Items> columns;
  };

  std::vector<Place> locate(std::span<const int64_t> rows) const;
  static Memory take_dense(const Items& column, std::span<const Place> rows);
  static void take_ragged(const RaggedGroup& group, std::span<const Place> rows,
                          std::vector<Memory>& out);

  std::vector<int64_t> starts_;
  // The chunk of row r is first_chunk_[r >> shift_] or one soon after it.
  int shift_ = 0;
  std::vector<uint32_t> first_chunk_;
  std::vector<Items> dense_;
  std::vector<RaggedGroup> ragged_;
};

}  // namespace feedline
