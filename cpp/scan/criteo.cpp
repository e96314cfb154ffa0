#include "scan/criteo.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "scan/cells.h"
#include "scan/plain_cells.h"
#include "scan/vector_code.h"

namespace feedline {
namespace {

constexpr int kCounts = 13, kTokens = 26, kFields = 1 + kCounts + kTokens, kId = -2;

std::string describe(int field) {
  if (field == 0) return "a label";
  if (field <= kCounts) return "a count for I" + std::to_string(field);
  return "eight hex digits for C" + std::to_string(field - kCounts);
}

template <class Real>
class CriteoScanner : public Scanner {
 public:
  CriteoScanner(Type real, Type id, std::string delimiter, std::vector<int> fields)
      : delimiter_(checked_delimiter(std::move(delimiter))),
        fields_(std::move(fields)),
        label_(std::ranges::count(fields_, 0) ? &add_column("label", real) : nullptr),
        dense_(add_column("dense", real, kCounts)),
        sparse_(add_column("sparse", id, kTokens)) {
    std::vector<int> read = fields_;
    std::erase_if(read, [](int field) { return field < 0; });
    std::ranges::sort(read);
    if (read.size() != kFields - size_t{!label_} || read.front() != !label_ ||
        read.back() != kFields - 1 || std::ranges::adjacent_find(read) != read.end()) {
      throw std::invalid_argument("each count and token must have one cell");
    }
    for (int field : fields_) expected_.push_back(describe(field));
    leading_ = fields_.size() - read.size();
    usual_ = std::ranges::is_sorted(fields_) && leading_ <= 1 && delimiter_.size() == 1 &&
             id == Type::kInt64;
  }

 private:
  bool scan_line(const char* at, const char* end) override {
    if (usual_ && fast_path_.read(*this, at, end)) return true;
    return read_any(at, end);
  }

  // The fast path, for a line as Criteo wrote it. It adds a row, or leaves it to `read_any`.
  template <bool kAvx2>
  [[gnu::always_inline]] bool read_plain(const char* at, const char* end) {
    PlainCells<kAvx2> cells;
    if (!cells.cut(at, end, delimiter_[0])) return false;
    const size_t count = cells.count(), numbers = kCounts + (label_ != nullptr);
    const bool ends_in_token = count > leading_ + numbers && end[-1] != delimiter_[0];
    const bool complete = count == fields_.size() && static_cast<size_t>(end - at) >= count;
    if (count > fields_.size() || !(complete || ends_in_token)) return false;
    if (leading_ && !is_digit(*at)) return false;
    Real reals[16];
    auto* tokens = reinterpret_cast<int64_t*>(sparse_.buffer.room((kTokens + 2) * 8));
    if (!cells.template read_integers<false>(leading_, numbers, reals) ||
        !cells.read_tokens(leading_ + numbers, kTokens, tokens) ||
        (label_ && std::isnan(reals[0]))) {
      return false;
    }
    if (label_) label_->push(reals[0]);
    std::memcpy(dense_.buffer.room(kCounts * sizeof(Real)), reals + numbers - kCounts,
                kCounts * sizeof(Real));
    dense_.buffer.advance(kCounts * sizeof(Real));
    sparse_.buffer.advance(kTokens * 8);
    return true;
  }

  // False for a row of empty cells.
  bool read_any(const char* at, const char* end) {
    Real numbers[1 + kCounts];
    int64_t tokens[kTokens];
    Cells cells(at, end, delimiter_);
    size_t count = 0;
    bool filled = false, has_token = false, has_label = !label_;
    for (size_t place = 0; place < fields_.size(); ++place) {
      const int field = fields_[place];
      count += !cells.done();
      const std::string_view cell = cells.next();
      filled |= !cell.empty();
      if (field > kCounts) {
        tokens[field - kCounts - 1] = cell.empty() ? -1 : token(cell, expected_[place]);
        has_token |= !cell.empty();
      } else if (field >= 0) {
        numbers[field] = cell.empty() ? NAN : cells.real(cell, dense_, expected_[place]);
        // "1.382" may be a number with a mark of thousands.
        if (field > 0 && std::fabs(std::fmod(numbers[field], 1)) > 0)
          fail_expected(expected_[place], cell);
        has_label |= field == 0 && !cell.empty();
      } else if (field == kId && !cell.empty() && !is_digit(cell[0])) {
        fail_expected("an Id", cell);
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
    if (label_) label_->push(numbers[0]);
    for (Real number : std::span(numbers).subspan(1)) dense_.push(number);
    for (int64_t token : tokens) sparse_.push_integer(token);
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
  FastPath fast_path_;
  friend FastPath;
};

}  // namespace

std::unique_ptr<Scanner> criteo_scanner(Type real, Type id, std::string delimiter,
                                        std::vector<int> fields) {
  if (real == Type::kFloat32) {
    return std::make_unique<CriteoScanner<float>>(real, id, delimiter, fields);
  }
  return std::make_unique<CriteoScanner<double>>(real, id, delimiter, fields);
}

}  // namespace feedline
