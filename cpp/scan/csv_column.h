// One column of a CSV block: its cells as values, and what they say about its type.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "scan/buffer.h"
#include "scan/csv_numbers.h"
#include "scan/vector_code.h"

namespace feedline {

// Integers, truths, hex tokens and times take 8 bytes each. kGapped is integers and gaps as
// float64. kTimes are microseconds, and kFineTimes nanoseconds.
enum class Reading {
  kText,
  kIntegers,
  kHex,
  kGapped,
  kFloat32,
  kFloat64,
  kTimes,
  kFineTimes,
  kTruths
};

struct ColumnPlan {
  size_t place = 0;  // among the cells of a record
  Reading reading = Reading::kText;
  std::string list;       // between the entries of a cell, if it has several
  bool rest = false;      // all cells from `place` on are its entries
  size_t width = 0;       // the entries that each row of the rest must have, or 0
  int64_t least = 0;      // of integers
  uint64_t most = 0;      // of integers; and of reals unless it is 0
  bool exact = false;     // refuses a value of which the type would lose digits
  bool commas = false;    // refuses a decimal point where commas are allowed
  bool undecided = true;  // text is still searched for numbers
  std::string pattern;    // of times
  bool required = false;  // refuses gaps and text, which then have no say in the type
};

inline constexpr size_t kMostSpellings = 8;

// What the cells of a block showed, whether or not the plan could hold them.
struct Seen {
  uint32_t kinds = 0;
  size_t numbers = 0;
  std::vector<std::string> spellings;  // the first different ones of text
  // Each kind with the row of its first cell, but for the plain numbers of the fast paths.
  std::vector<std::pair<uint32_t, size_t>> first_rows;
  // Of the rest: its cells, and those up to the last that is not empty.
  size_t least_cells = SIZE_MAX, most_cells = 0, least_filled = SIZE_MAX, most_filled = 0;
};

enum class Misfit { kNoValue, kOutOfRange, kInexact, kPoint, kWidth };

// A cell that its column cannot hold. Some value stands in its place.
struct BadCell {
  size_t row;
  Misfit misfit;
  std::string_view cell;
};

// Some records, few enough to stay in the cache while one column after another is read from them.
struct Tile {
  std::vector<std::string_view> cells;
  std::vector<size_t> starts = {0};  // of each record among `cells`, and the end
  size_t first_row = 0;
  const char* text = nullptr;  // the block's start
};

class CsvColumn {
 public:
  void start(const ColumnPlan& plan, bool kept_whole);
  void add(const Tile& tile, NumberReader& reader);

  ColumnPlan plan;
  Buffer values;
  Buffer text_offsets;  // into `values`, for text
  Buffer row_offsets;   // for lists and the rest
  Seen seen;
  std::vector<BadCell> bad_cells;

 private:
  // Reads `cell_at(0)` to `cell_at(count - 1)`, which lie in the rows `row_at(i)`.
  void read(size_t count, auto cell_at, auto row_at);
  void add_list(std::string_view cell, size_t row);
  void add_rest(std::span<const std::string_view> cells, size_t row);
  void add_text(std::string_view cell, size_t row);
  uint64_t any_integer(std::string_view cell, size_t row);
  uint64_t truth(std::string_view cell, size_t row);
  uint64_t token(std::string_view cell, size_t row);
  double any_real(std::string_view cell, size_t row);
  int64_t time(std::string_view cell, size_t row);
  void note(uint32_t kind, size_t row);
  Number noted(std::string_view cell, size_t row);
  bool stood_in_quotes(std::string_view cell) const {
    return cell.data() > text_ && cell.data()[-1] == '"';
  }

  bool avx2_ = use_avx2();
  NumberReader* reader_ = nullptr;
  const char* text_ = nullptr;
  size_t entries_ = 0;
  uint32_t noted_ = 0;  // the kinds in `seen.first_rows`
  bool in_quoted_list_ = false;
  std::vector<std::string_view> listed_;
};

}  // namespace feedline
