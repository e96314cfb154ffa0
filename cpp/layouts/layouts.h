// Ragged rows laid out as rectangles, sparse matrices and fields. The caller allocates every
// output. Sizes and offsets that do not agree throw std::invalid_argument.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>

namespace feedline {

using Ints = std::span<const int64_t>;
using Bytes = std::span<const uint8_t>;

inline void require(bool sizes_agree) {
  if (!sizes_agree) throw std::invalid_argument("a column's arrays do not agree in size");
}

// The first of the longest rows and its length. Throws unless offsets rise from 0 to `entries`.
std::pair<size_t, size_t> longest_row(Ints offsets, size_t entries);

struct Padding {
  size_t item_bytes;
  size_t kept;  // the most entries of a row
  bool keep_last;
  bool left;
  std::optional<Bytes> terminal;
  bool zero_filling;  // else `out` holds the filling already
};

// Copies the rows into `out`, and sets `lengths` and `mask`.
void pad(Bytes values, Ints offsets, const Padding& padding, std::span<uint8_t> out,
         std::span<int64_t> lengths, std::span<bool> mask);

// Whether the ids of each row rise strictly.
bool ids_rise(Ints ids, Ints offsets);

// The first entry whose id is not from 0 to `largest`.
std::optional<size_t> first_outside(Ints ids, int64_t largest);

// The pairs of row and id.
void coordinates(Ints ids, Ints offsets, std::span<int64_t> out);

// Unused entries after each field. Without them, fields of 1,024 entries would all compete for the
// same few lines of the cache.
inline constexpr size_t kFieldGap = 20;

template <class Real>
struct Sparse {
  Ints ids;
  std::span<const Real> values;
  Ints offsets;

  // Sorts each row by id, and adds the values of a repeated id in the order written.
  void sum_repeats(std::span<int64_t> out_ids, std::span<Real> out_values,
                   std::span<int64_t> out_offsets) const;

  // Adds each value to its cell of `out` [rows, width], or with `add` false sets the cell.
  void scatter(std::span<Real> out, bool add) const;

  // Orders the entries by field, field f starting at `starts[f]`. `runs` has, by rising id, four
  // numbers for each run of ids: its first id, its length, its field and its first place there.
  // `places` gets each entry's place, and `out_offsets` [fields, rows + 1] each field's offsets;
  // if that is empty, `places` gets pairs of row and place. Returns an entry that is in no run.
  std::optional<size_t> split(Ints runs, std::span<int64_t> starts, std::span<int64_t> places,
                              std::span<Real> out_values, std::span<int64_t> out_offsets) const;
};

}  // namespace feedline
