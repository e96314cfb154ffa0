#include "scan/csv_column.h"

#include <algorithm>
#include <cmath>

#include "scan/cells.h"
#include "scan/csv_digits.h"
#include "scan/csv_times.h"

namespace feedline {
namespace {

template <class T>
T* extend(Buffer& buffer, size_t count) {
  T* added = reinterpret_cast<T*>(buffer.room(count * sizeof(T)));
  buffer.advance(count * sizeof(T));
  return added;
}

constexpr uint64_t kZeros = 0x3030303030303030;

// The first `count` bytes at `at`, from 1 to 8, as digits after leading zeros.
[[gnu::always_inline]] inline uint64_t last_digits(const char* at, size_t count) {
  return (load_word(at) ^ kZeros) << (64 - 8 * count);
}

// The high bit of each byte that is no digit. The lowest such bit is sure.
[[gnu::always_inline]] inline uint64_t non_digits(uint64_t word) {
  return ((word + 0x7676767676767676) | word) & 0x8080808080808080;
}

// An integer such as "007", or a real that starts like one.
[[gnu::always_inline]] inline bool has_leading_zero(std::string_view cell) {
  const char* const at = cell.data() + (*cell.data() == '-' || *cell.data() == '+');
  return at[0] == '0' && is_digit(at[1]);
}

// Below 10 just if `at` has 0 and another digit. It takes no branch.
[[gnu::always_inline]] inline uint16_t first_two_digits(const char* at) {
  return __builtin_bswap16(static_cast<uint16_t>(load_word(at))) ^ 0x3030;
}

// The fast path of integers: at most 15 digits, which every type but float32 holds exactly.
// It takes leading zeros only with `zeros`.
[[gnu::always_inline]] inline bool read_short(std::string_view cell, bool zeros, int64_t& value) {
  const bool negative = *cell.data() == '-';
  const char* const at = cell.data() + negative;
  const size_t count = cell.size() - negative;
  uint64_t size, others;
  if (count - 1 < 8) {
    const uint64_t word = last_digits(at, count);
    size = join_digits(word), others = non_digits(word);
  } else if (count - 1 < 15) {
    const uint64_t high = last_digits(at, count - 8), low = last_digits(at + count - 8, 8);
    size = join_digits(high) * 100000000 + join_digits(low);
    others = non_digits(high) | non_digits(low);
  } else {
    return false;
  }
  value = static_cast<int64_t>(negative ? 0 - size : size);
  return !others && !(negative && size == 0) && (zeros || first_two_digits(at) >= 10);
}

// The fast path of reals: up to eight bytes of digits around one point.
template <class Real>
[[gnu::always_inline]] inline bool read_short_real(std::string_view cell, Real& value) {
  const bool negative = *cell.data() == '-';
  const size_t count = cell.size() - negative;
  if (count - 2 >= 7) return false;
  uint64_t word = last_digits(cell.data() + negative, count);
  const int point = std::countr_zero(non_digits(word) | uint64_t{1} << 63) - 7;
  if ((word >> point & 0xff) != ('.' ^ '0')) return false;
  const uint64_t whole = (uint64_t{1} << point) - 1;
  word = (word & whole) << 8 | (word & ~whole << 8);
  const double size = static_cast<int64_t>(join_digits(word)) / kExactPowers[7 - point / 8];
  value = static_cast<Real>(
      std::bit_cast<double>(std::bit_cast<uint64_t>(size) | uint64_t{negative} << 63));
  return !non_digits(word);
}

template <class Real>
[[gnu::always_inline]] inline bool read_plain_real(std::string_view cell, Real& value) {
  if (read_short_real(cell, value)) return true;
  const char* at = cell.data();
  return !has_leading_zero(cell) && parse_real(at, value) == Parsed::kOk &&
         at == cell.data() + cell.size();
}

// Whether a plain real below 2^24 comes back from float32.
bool keeps_digits(std::string_view cell) {
  double value = 0;
  return read_plain_real(cell, value) && fits_float(value);
}

template <class T>
bool changes_as_float(T stored) {
  const auto value = static_cast<int64_t>(stored);
  return static_cast<int64_t>(static_cast<float>(value)) != value;
}

// A spreadsheet writes a number of 12 digits or more as 1.23457E+11.
bool has_lost_digits(std::string_view cell, double value) {
  const size_t mark = std::min(cell.find("E+"), cell.find("e+"));
  if (mark == cell.npos || std::abs(value) < 1e11) return false;
  const size_t digits = std::ranges::count_if(cell.substr(0, mark), is_digit);
  return digits < 17 && std::abs(value) >= kExactPowers[digits];
}

}  // namespace

void CsvColumn::start(const ColumnPlan& new_plan, bool kept_whole) {
  plan = new_plan;
  seen = {};
  entries_ = noted_ = 0;
  bad_cells.clear();
  for (Buffer* buffer : {&values, &text_offsets, &row_offsets}) {
    buffer->shrink_to(0);
    if (!kept_whole) buffer->keep_blocks_apart();
  }
  if (plan.reading == Reading::kText) *extend<int64_t>(text_offsets, 1) = 0;
  if (plan.rest || !plan.list.empty()) *extend<int64_t>(row_offsets, 1) = 0;
}

void CsvColumn::read(size_t count, auto cell_at, auto row_at) {
  const Spelling& spelling = reader_->spelling();
  // The fast paths would take a spelling of a gap such as -999 for a number.
  const bool marked = std::ranges::any_of(spelling.missing, [](const std::string& mark) {
    return std::ranges::any_of(mark, is_digit);
  });
  const auto each = [&]<class T>(T* out, auto value_of) {
    for (size_t i = 0; i < count; ++i) out[i] = value_of(cell_at(i), row_at(i));
  };
  const bool zeros = !plan.undecided, vectors = avx2_ && !marked && count >= 4;
  // The inner loops call nothing, so that all they need stays in registers.
  const auto integers = [=, this]<class T>(T* out, int64_t least, int64_t most, auto any) {
    for (size_t i = 0; i < count; ++i) {
      const size_t first = i, end = marked ? i : count;
      uint64_t bits = 0;
      if constexpr (std::is_integral_v<T>) {
        if (vectors && i == 0) i = read_bare_integers(count, cell_at, out, bits);
        if (bits > static_cast<uint64_t>(most)) i = bits = 0;
      }
      for (int64_t value; i < end && read_short(cell_at(i), zeros, value); ++i) {
        if (value < least || value > most) break;
        out[i] = static_cast<T>(value);
        bits |= value;
      }
      seen.numbers += i - first;
      seen.kinds |= (i > first) * kInteger | (bits >> 63) * kNegative;
      if (bits >> 24 && !(seen.kinds & kPastFloat32) &&
          std::any_of(out + first, out + i, changes_as_float<T>)) {
        seen.kinds |= kPastFloat32;
      }
      if (i < count) out[i] = (this->*any)(cell_at(i), row_at(i));
    }
  };
  const bool plain = !spelling.decimal_comma && spelling.thousands.empty();
  const auto reals = [=, this]<class T>(T* out, T limit) {
    const T small = sizeof(T) == 4 && (plan.undecided || plan.exact) ? kSmallReal : limit;
    for (size_t i = 0; i < count; ++i) {
      const size_t first = i, end = plain && !marked ? count : i;
      if (vectors && plain && i == 0) i = read_bare_reals(count, cell_at, out, small, limit);
      for (; i < end && read_plain_real(cell_at(i), out[i]); ++i) {
        const T size = std::abs(out[i]), bounds[] = {limit, small};
        // Seven digits always come back from float32.
        if (size < bounds[cell_at(i).size() > 8]) [[likely]]
          continue;
        if (!(size < limit && keeps_digits(cell_at(i)))) break;
      }
      seen.numbers += i - first;
      if (i < count) out[i] = static_cast<T>(any_real(cell_at(i), row_at(i)));
    }
  };
  entries_ += count;
  switch (plan.reading) {
    case Reading::kText:
      for (size_t i = 0; i < count; ++i) add_text(cell_at(i), row_at(i));
      return;
    case Reading::kIntegers:
      return integers(extend<uint64_t>(values, count), plan.least,
                      std::min<uint64_t>(plan.most, INT64_MAX), &CsvColumn::any_integer);
    case Reading::kGapped:
      return integers(extend<double>(values, count), INT64_MIN, INT64_MAX, &CsvColumn::any_real);
    case Reading::kFloat32:
      return reals(extend<float>(values, count), 0x1p24f);
    case Reading::kFloat64:
      return reals(extend<double>(values, count), plan.most ? plan.most : 0x1p53);
    case Reading::kTruths:
      return each(extend<uint64_t>(values, count), [&](auto... at) { return truth(at...); });
    case Reading::kHex:
      return each(extend<uint64_t>(values, count), [&](auto... at) { return token(at...); });
    case Reading::kTimes:
    case Reading::kFineTimes:
      return each(extend<int64_t>(values, count), [&](auto... at) { return time(at...); });
  }
}

void CsvColumn::add(const Tile& tile, NumberReader& reader) {
  reader_ = &reader;
  text_ = tile.text;
  const size_t rows = tile.starts.size() - 1, first_row = tile.first_row;
  const std::string_view* const cells = tile.cells.data() + plan.place;
  const size_t* const starts = tile.starts.data();
  if (!plan.rest && plan.list.empty()) {
    return read(
        rows, [=](size_t i) { return cells[starts[i]]; }, [=](size_t i) { return first_row + i; });
  }
  for (size_t i = 0; i < rows; ++i) {
    if (plan.rest) {
      add_rest({cells + starts[i], starts[i + 1] - starts[i] - plan.place}, first_row + i);
    } else {
      add_list(cells[starts[i]], first_row + i);
    }
    *extend<int64_t>(row_offsets, 1) = entries_;
  }
}

void CsvColumn::add_list(std::string_view cell, size_t row) {
  if (cell.empty() || reader_->is_marked_missing(cell)) return;
  listed_.clear();
  for (size_t at = 0; at <= cell.size();) {
    const size_t end = std::min(cell.find(plan.list, at), cell.size());
    listed_.push_back(trimmed(cell.substr(at, end - at)));
    at = end + plan.list.size();
  }
  in_quoted_list_ = stood_in_quotes(cell);
  read(listed_.size(), [&](size_t i) { return listed_[i]; }, [=](size_t) { return row; });
}

void CsvColumn::add_rest(std::span<const std::string_view> cells, size_t row) {
  size_t filled = cells.size();
  while (filled && cells[filled - 1].empty()) --filled;
  seen.least_cells = std::min(seen.least_cells, cells.size());
  seen.most_cells = std::max(seen.most_cells, cells.size());
  seen.least_filled = std::min(seen.least_filled, filled);
  seen.most_filled = std::max(seen.most_filled, filled);
  read(filled, [=](size_t i) { return cells[i]; }, [=](size_t) { return row; });
  if (!plan.width || filled == plan.width) return;
  const bool single = plan.reading == Reading::kFloat32;
  if (filled > plan.width || cells.size() < plan.width ||
      !(single || plan.reading == Reading::kFloat64 || plan.reading == Reading::kGapped)) {
    return bad_cells.push_back({row, Misfit::kWidth, {}});
  }
  for (; filled < plan.width; ++filled, ++entries_) {
    single ? *extend<float>(values, 1) = NAN : *extend<double>(values, 1) = NAN;
  }
}

void CsvColumn::add_text(std::string_view cell, size_t row) {
  const bool watched = plan.undecided && seen.spellings.size() < kMostSpellings;
  if (watched && std::ranges::find(seen.spellings, cell) == seen.spellings.end()) noted(cell, row);
  char* const first = reinterpret_cast<char*>(values.room(cell.size() + 16));
  size_t size = cell.size();
  size <= 16 ? std::memcpy(first, cell.data(), 16) : std::memcpy(first, cell.data(), size);
  const bool in_quotes = plan.list.empty() ? stood_in_quotes(cell) : in_quoted_list_;
  if (const size_t quote = in_quotes ? cell.find('"') : cell.npos; quote != cell.npos) {
    size = quote;
    for (size_t i = quote; i < cell.size(); i += 1 + (cell[i] == '"')) first[size++] = cell[i];
  }
  values.advance(size);
  *extend<int64_t>(text_offsets, 1) = values.size();
}

void CsvColumn::note(uint32_t kind, size_t row) {
  if (const uint32_t added = kind & ~noted_) seen.first_rows.emplace_back(added, row);
  noted_ |= kind;
  seen.kinds |= kind;
}

Number CsvColumn::noted(std::string_view cell, size_t row) {
  const Number number = reader_->read(cell);
  if (plan.required && number.kind & (kGaps | kText) && !(number.kind & kNan)) {
    return {kText, 0, NAN};
  }
  note(number.kind, row);
  seen.numbers += !(number.kind & (kGaps | kText));
  if (number.kind == kText && seen.spellings.size() < kMostSpellings &&
      !std::ranges::count(seen.spellings, cell)) {
    seen.spellings.emplace_back(cell);
  }
  return number;
}

uint64_t CsvColumn::any_integer(std::string_view cell, size_t row) {
  const auto [kind, integer, real] = noted(cell, row);
  const bool whole = std::abs(real) < 0x1p53 && real == std::trunc(real) &&
                     !(kind & (kPointGroup | kCommaGroup)) && !has_lost_digits(cell, real);
  if (!(kind & (kIntegers | kHuge)) && !whole) {
    bad_cells.push_back({row, Misfit::kNoValue, cell});
    return 0;
  }
  const uint64_t value = whole ? static_cast<int64_t>(real) : integer;
  if (kind & kHuge || (real < 0 ? static_cast<int64_t>(value) < plan.least : value > plan.most)) {
    bad_cells.push_back({row, Misfit::kOutOfRange, cell});
  }
  return value;
}

double CsvColumn::any_real(std::string_view cell, size_t row) {
  if (cell.empty() && !plan.required) {
    seen.kinds |= kEmpty;
    return NAN;
  }
  const auto [kind, integer, real] = noted(cell, row);
  const bool single = plan.reading == Reading::kFloat32;
  const bool overflows =
      single ? std::isinf(static_cast<float>(real)) : plan.most && std::abs(real) > plan.most;
  const uint64_t size = real < 0 ? 0 - integer : integer;
  const bool rounded = kind & kIntegers && size && size >> std::countr_zero(size) >> 53;
  if (kind == kText) {
    bad_cells.push_back({row, Misfit::kNoValue, cell});
  } else if (kind & kOverflow || (overflows && !std::isinf(real))) {
    bad_cells.push_back({row, Misfit::kOutOfRange, cell});
  } else if (plan.exact && (single ? kind & kPastFloat32 : rounded || kind & kHuge)) {
    bad_cells.push_back({row, Misfit::kInexact, cell});
  } else if (plan.commas && kind & (kPointReal | kPointGroup) &&
             reader_->spelling().decimal_comma) {
    bad_cells.push_back({row, Misfit::kPoint, cell});
  }
  return real;
}

uint64_t CsvColumn::truth(std::string_view cell, size_t row) {
  const auto spells = [word = trimmed(cell)](std::string_view lower) {
    return std::ranges::equal(word, lower, {}, [](char letter) { return letter | 0x20; });
  };
  return spells("true") || (!spells("false") && any_integer(cell, row));
}

uint64_t CsvColumn::token(std::string_view cell, size_t row) {
  std::string_view digits = trimmed(cell);
  uint64_t value = -1;
  if (digits.empty() || reader_->is_marked_missing(digits)) {
    if (plan.least == 0) bad_cells.push_back({row, Misfit::kOutOfRange, cell});
    return value;
  }
  if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
  if (!parse_hex(digits, value)) {
    bad_cells.push_back({row, Misfit::kNoValue, cell});
  } else if (value > plan.most) {
    bad_cells.push_back({row, Misfit::kOutOfRange, cell});
  }
  return value;
}

int64_t CsvColumn::time(std::string_view cell, size_t row) {
  constexpr int64_t kNotATime = INT64_MIN;
  if (reader_->is_marked_missing(cell)) return kNotATime;
  if (const auto parsed = parse_time(trimmed(cell), plan.pattern)) {
    const auto [micros, nanos, zoned] = *parsed;
    note((zoned ? kZonedTime : kLocalTime) | (nanos != 0) * kPastMicroseconds, row);
    if (plan.reading == Reading::kTimes) {
      if (nanos && plan.exact) bad_cells.push_back({row, Misfit::kInexact, cell});
      return micros;
    }
    const __int128 count = __int128{micros} * 1000 + nanos;
    if (count > kNotATime && count <= INT64_MAX) return count;
    bad_cells.push_back({row, Misfit::kOutOfRange, cell});
    return kNotATime;
  }
  if (cell != "NaT" && !(reader_->read(cell).kind & kGaps)) {
    bad_cells.push_back({row, Misfit::kNoValue, cell});
  }
  return kNotATime;
}

}  // namespace feedline
