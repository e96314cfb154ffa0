#include "scan/criteo.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "scan/cells.h"

namespace feedline {
namespace {

constexpr int kCounts = 13, kTokens = 26, kFields = 1 + kCounts + kTokens;
constexpr uint64_t kZeros = 0x3030303030303030;

struct Record {
  double numbers[1 + kCounts];  // the label, then the counts
  int64_t tokens[kTokens];
};

// Empty cells come at random, so neither of the next two functions branches on them.

// Reads cells that are empty or short integers, each with its separator. Null for any others.
const char* read_plain_numbers(const char* at, char separator, std::span<double> numbers) {
  static constexpr double kFactors[] = {1, -1, NAN, NAN};
  for (double& number : numbers) {
    const uint64_t bytes = load_word(at);
    const bool negative = static_cast<char>(bytes) == '-';
    const uint64_t word = (bytes + negative * ('0' - '-')) ^ kZeros;
    const uint64_t others = ((word + 0x7676767676767676) | word) & 0x8080808080808080;
    const int length = std::countr_zero(others | uint64_t{1} << 63) >> 3;
    const auto digits = static_cast<int64_t>(join_digits(word << 8 << (56 - 8 * length)));
    number = static_cast<double>(digits) * kFactors[negative + 2 * (length == 0)];
    if (negative & (length == 1)) return nullptr;
    at += length;
    if (*at != separator) [[unlikely]] {
      if (length == 0 || at[0] != '.' || at[1] != '0' || at[2] != separator) return nullptr;
      at += 2;
    }
    ++at;
  }
  return at;
}

// Reads the cells from `at` to `end` if each is empty or a token, and not all are empty.
bool read_plain_tokens(const char* at, const char* end, char separator, int64_t* tokens) {
  uint8_t text[8 * kTokens];
  uint64_t absent[kTokens], all_absent = ~uint64_t{0};
  bool misplaced = false;
  for (int i = 0; i < kTokens; ++i) {
    const char* cell = std::min(at, end);
    const uint64_t word = load_word(cell);
    absent[i] = 0 - static_cast<uint64_t>((static_cast<char>(word) == separator) | (cell == end));
    const uint64_t digits = (word & ~absent[i]) | (kZeros & absent[i]);
    std::memcpy(text + 8 * i, &digits, 8);
    at = cell + (8 & ~absent[i]);
    misplaced |= (*at != separator) & (at != end);
    all_absent &= absent[i];
    ++at;
  }
  // Loops this simple are compiled to vector code on any processor.
  uint8_t wrong = 0;
  for (uint8_t& c : text) {
    const uint8_t digit = c - '0', letter = (c | 0x20) - 'a';
    wrong |= (digit > 9) & (letter > 5);
    c = std::min<uint8_t>(digit, letter + 10);
  }
  uint8_t pairs[4 * kTokens];
  for (int i = 0; i < 4 * kTokens; ++i) pairs[i] = text[2 * i] << 4 | text[2 * i + 1];
  for (int i = 0; i < kTokens; ++i) {
    uint32_t token;
    std::memcpy(&token, pairs + 4 * i, 4);
    tokens[i] = static_cast<int64_t>(__builtin_bswap32(token) | absent[i]);
  }
  return !(wrong || misplaced || all_absent) && at >= end;
}

std::string describe(int field) {
  if (field == 0) return "a label";
  if (field <= kCounts) return "a count for I" + std::to_string(field);
  return "eight hex digits for C" + std::to_string(field - kCounts);
}

class CriteoScanner : public Scanner {
 public:
  CriteoScanner(Type real, Type id, std::string delimiter, std::vector<int> fields)
      : delimiter_(checked_delimiter(std::move(delimiter))),
        fields_(std::move(fields)),
        label_(std::ranges::count(fields_, 0) ? &add_column("label", real) : nullptr),
        dense_(add_column("dense", real, kCounts)),
        sparse_(add_column("sparse", id, kTokens)) {
    std::vector<int> read = fields_;
    std::erase(read, -1);
    std::ranges::sort(read);
    if (read.size() != kFields - size_t{!label_} || read.front() != !label_ ||
        read.back() != kFields - 1 || std::ranges::adjacent_find(read) != read.end()) {
      throw std::invalid_argument("each count and token must have one cell");
    }
    for (int field : fields_) expected_.push_back(describe(field));
    leading_ = fields_.size() - read.size();
    usual_ = std::ranges::is_sorted(fields_) && delimiter_.size() == 1 && id == Type::kInt64;
  }

 private:
  bool scan_line(const char* at, const char* end) override {
    Record record;
    if (!(usual_ && read_plain(at, end, record)) && !read_any(at, end, record)) return false;
    if (label_) label_->push_real(record.numbers[0]);
    dense_.item_bytes == 4 ? append<float, kCounts>(dense_, record.numbers + 1)
                           : append<double, kCounts>(dense_, record.numbers + 1);
    sparse_.item_bytes == 4 ? append<int32_t, kTokens>(sparse_, record.tokens)
                            : append<int64_t, kTokens>(sparse_, record.tokens);
    return true;
  }

  template <class T, size_t kCount>
  static void append(Column& column, const auto* values) {
    std::copy_n(values, kCount, reinterpret_cast<T*>(column.buffer.room(kCount * sizeof(T))));
    column.buffer.advance(kCount * sizeof(T));
  }

  // The fast path, for a line as Criteo wrote it. It leaves all others to `read_any`.
  bool read_plain(const char* at, const char* end, Record& record) const {
    const char separator = delimiter_[0];
    for (size_t cell = 0; cell < leading_; ++cell) {
      uint64_t ignored = 0;
      at = append_digits(at, ignored);
      if (*at++ != separator) return false;
    }
    if (label_ && *at == separator) return false;
    at = read_plain_numbers(at, separator, std::span(record.numbers).subspan(!label_));
    return at && read_plain_tokens(at, end, separator, record.tokens);
  }

  // False for a row of empty cells.
  bool read_any(const char* at, const char* end, Record& record) const {
    Cells cells(at, end, delimiter_);
    size_t count = 0;
    bool filled = false, has_token = false, has_label = !label_;
    for (size_t place = 0; place < fields_.size(); ++place) {
      const int field = fields_[place];
      count += !cells.done();
      const std::string_view cell = cells.next();
      filled |= !cell.empty();
      if (field > kCounts) {
        record.tokens[field - kCounts - 1] = cell.empty() ? -1 : token(cell, expected_[place]);
        has_token |= !cell.empty();
      } else if (field >= 0) {
        record.numbers[field] = cell.empty() ? NAN : cells.real(cell, dense_, expected_[place]);
        has_label |= field == 0 && !cell.empty();
      }
    }
    const size_t extra = cells.count_rest();
    if (!filled && !extra) return false;
    // Only tokens may be lost from the end, and one must be there to show where they start.
    const auto is_number = [](int field) { return field >= 0 && field <= kCounts; };
    if (extra || (count < fields_.size() && !has_token) ||
        std::any_of(fields_.begin() + count, fields_.end(), is_number)) {
      throw BadLine{"expected " + std::to_string(fields_.size()) + " cells, found " +
                    std::to_string(count + extra)};
    }
    if (!has_label) fail_expected("a label", "");
    return true;
  }

  int64_t token(std::string_view cell, std::string_view what) const {
    uint64_t value = 0;
    if (cell.size() != 8 || !parse_hex(cell, value)) fail_expected(what, cell);
    if (value > sparse_.largest_id()) fail_too_large(cell, sparse_);
    return static_cast<int64_t>(value);
  }

  std::string delimiter_;
  std::vector<int> fields_;
  std::vector<std::string> expected_;
  Column* label_;
  Column& dense_;
  Column& sparse_;
  size_t leading_;  // cells before the label, such as an Id
  bool usual_;
};

}  // namespace

std::unique_ptr<Scanner> criteo_scanner(Type real, Type id, std::string delimiter,
                                        std::vector<int> fields) {
  return std::make_unique<CriteoScanner>(real, id, std::move(delimiter), std::move(fields));
}

}  // namespace feedline
