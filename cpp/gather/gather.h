// Copies chosen rows out of chunks of flat arrays.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <stdexcept>
#include <variant>
#include <vector>

#include "memory.h"

namespace feedline {

// Offsets may come from a file, so each is checked when it is used.
struct DamagedOffsets : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The ragged values of the rows asked for would pass the caller's limit.
struct OverBudget : std::runtime_error {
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
  // Ragged columns of one chunk whose rows may overlap: row r has the items from spans[2r] up to
  // spans[2r + 1].
  using Spans = std::variant<std::span<const uint32_t>, std::span<const int64_t>>;
  void add_spans(Spans spans, std::vector<Items> columns);

  // Each dense column; then for each ragged group its offsets and its columns. Thread-safe.
  std::vector<Memory> take(std::span<const int64_t> rows,
                           size_t most_bytes = std::numeric_limits<size_t>::max()) const;

 private:
  struct Place {
    size_t chunk;
    int64_t index;
  };
  struct RaggedGroup {
    std::vector<std::span<const int64_t>> offsets;
    std::vector<int64_t> entries;  // what the shortest column holds, for each chunk
    std::vector<Items> columns;
    Spans spans = {};  // in place of offsets
  };

  std::vector<Place> locate(std::span<const int64_t> rows) const;
  // `Places` gives a Place for each row.
  template <class Places>
  std::vector<Memory> take_places(Places rows, size_t most_bytes) const;
  template <class Places>
  static Memory take_dense(const Items& column, Places rows);
  template <class Places>
  static void take_ragged(const RaggedGroup& group, Places rows, size_t& bytes_left,
                          std::vector<Memory>& out);

  std::vector<int64_t> starts_;
  // The chunk of row r is first_chunk_[r >> shift_] or one soon after it.
  int shift_ = 0;
  std::vector<uint32_t> first_chunk_;
  std::vector<Items> dense_;
  std::vector<RaggedGroup> ragged_;
};

}  // namespace feedline
