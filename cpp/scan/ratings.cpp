#include "scan/ratings.h"

#include <cmath>
#include <optional>
#include <stdexcept>

#include "scan/cells.h"

namespace feedline {
namespace {

struct Number {
  uint64_t integer;
  double real;
  bool is_real;
};

// An id as numpy.savetxt writes it. A spreadsheet's 1.23457E+11 has lost digits, and is none.
std::optional<uint64_t> in_scientific_form(std::string_view cell) {
  const size_t mark = cell.find_first_of("eE");
  if (mark == cell.npos || mark < 2 || !is_digit(cell[0]) || cell[1] != '.') return {};
  const char* at = cell.data();
  double value = 0;
  if (parse_real(at, value) != Parsed::kOk || at != cell.data() + cell.size()) return {};
  const bool has_all_digits = mark > 17 || value < kExactPowers[mark - 1];
  if (!has_all_digits || value >= 0x1p53 || value != std::floor(value)) return {};
  return static_cast<uint64_t>(value);
}

// What a cell may hold.
struct CellRule {
  bool integer;
  bool real;
  double scale;
  std::string expected;
  bool negative = true;
};

// Reads each line into `row_`, so that a bad one changes no column.
class NumberTable : public Scanner {
 protected:
  NumberTable(Type real, Type id, std::string delimiter, std::vector<CellRule> rules)
      : real_("real", real),
        id_("id", id),
        row_(rules.size()),
        rules_(std::move(rules)),
        delimiter_(checked_delimiter(std::move(delimiter))) {
    if (rules_.empty()) throw std::invalid_argument("a row needs cells");
  }

  // False for a row of empty cells.
  bool read_row(const char* at, const char* end) {
    if (!read_plain(at, end) && !read_any(at, end)) return false;
    for (size_t i = 0; i < row_.size(); ++i) {
      if (rules_[i].scale == 1) continue;
      const double scaled = row_[i].real / rules_[i].scale;
      const double stored = real_.item_bytes == 4 ? static_cast<float>(scaled) : scaled;
      if (std::isinf(stored) && !std::isinf(row_[i].real)) fail_too_large({at, end}, real_);
      row_[i].real = scaled;
    }
    return true;
  }

  const Column real_, id_;  // they stay empty, and stand for their types
  std::vector<Number> row_;
  const std::vector<CellRule> rules_;

 private:
  // The fast path: bare numbers without signs. It leaves all else to `read_any`.
  bool read_plain(const char* at, const char* end) {
    const uint64_t largest_id = id_.largest_id();
    for (size_t i = 0;;) {
      Number& number = row_[i];
      const char* const first = at;
      uint64_t digits = 0;
      at = append_digits(at, digits);
      const bool is_real = *at == '.' || !rules_[i].integer;
      size_t places = 0;
      if (*at == '.') {
        const char* const fraction = at + 1;
        at = append_digits(fraction, digits);
        places = at - fraction;
      }
      // Up to 15 digits are an exact double, so their quotient is rounded once.
      if (!is_digit(*first) || at - first > (is_real ? 15 : 18)) return false;
      if (is_real ? !rules_[i].real : digits > largest_id) return false;
      const double real = is_real ? static_cast<int64_t>(digits) / kExactPowers[places] : 0;
      number = {digits, real, is_real};
      if (++i == row_.size()) return at == end;
      for (const char c : delimiter_) {
        if (*at++ != c) return false;
      }
    }
  }

  bool read_any(const char* at, const char* end) {
    Cells cells(at, end, delimiter_);
    const size_t count = Cells(cells).count_rest();
    if (count == 0) return false;
    if (count > row_.size() || (count < row_.size() && !has_all_cells(cells))) {
      throw BadLine{"expected " + std::to_string(row_.size()) + " cells, found " +
                    std::to_string(count) + " in " + quoted({at, end})};
    }
    for (size_t i = 0; i < row_.size(); ++i) {
      const std::string_view cell = trimmed(cells.next());
      const CellRule& rule = rules_[i];
      if (cell.empty()) throw BadLine{"expected " + rule.expected + ", but that cell is empty"};
      if (!rule.negative && cell.starts_with('-')) fail_expected(rule.expected, cell);
      row_[i].is_real = rule.real && !(rule.integer && is_integer(cell));
      if (row_[i].is_real) {
        row_[i].real = cells.real(cell, real_, rule.expected);
      } else if (const auto whole = in_scientific_form(cell); whole && *whole <= id_.largest_id()) {
        row_[i].integer = *whole;
      } else {
        row_[i].integer = cells.integer(cell, id_, rule.expected);
      }
    }
    return true;
  }

  // Whether the cells that seem to be missing are there, but empty.
  bool has_all_cells(Cells cells) const {
    for (size_t i = 1; i < row_.size(); ++i) cells.next();
    return !cells.done();
  }

  const std::string delimiter_;
};

class RatingsScanner : public NumberTable {
 public:
  RatingsScanner(Type real, Type id, std::string delimiter, std::vector<CellRule> rules)
      : NumberTable(real, id, std::move(delimiter), std::move(rules)),
        ids_(add_column("ids", id, row_.size() - 1)),
        label_(add_column("label", real)) {}

 private:
  bool scan_line(const char* at, const char* end) override {
    if (!read_row(at, end)) return false;
    for (size_t i = 0; i < ids_.width; ++i) ids_.push_integer(row_[i].integer);
    label_.push_real(row_.back().real);
    return true;
  }

  Column& ids_;
  Column& label_;
};

class NamedRatingsScanner : public NumberTable {
 public:
  NamedRatingsScanner(Type real, Type id, std::string delimiter, std::vector<CellRule> rules,
                      const std::vector<std::string>& names)
      : NumberTable(real, id, std::move(delimiter), std::move(rules)) {
    for (const std::string& name : names) named_.push_back(&add_column(name, id));
  }

 private:
  void start_block() override {
    for (size_t i = 0; i < named_.size(); ++i) retype(*named_[i], rules_[i].integer ? id_ : real_);
  }

  bool scan_line(const char* at, const char* end) override {
    if (!read_row(at, end)) return false;
    for (size_t i = 0; i < named_.size(); ++i) {
      Column& column = *named_[i];
      const Number& number = row_[i];
      if (number.is_real && column.type == id_.type) make_real(column);
      if (column.type == id_.type) {
        column.push_integer(number.integer);
      } else {
        column.push_real(number.is_real ? number.real : as_real(number.integer));
      }
    }
    return true;
  }

  double as_real(uint64_t integer) const {
    if (id_.type == Type::kUint64) return static_cast<double>(integer);
    return static_cast<double>(static_cast<int64_t>(integer));
  }

  static void retype(Column& column, const Column& like) {
    column.shrink_to(0);
    column.type = like.type;
    column.item_bytes = like.item_bytes;
  }

  void make_real(Column& column) const {
    std::vector<double> reals(rows());
    for (size_t row = 0; row < rows(); ++row) {
      reals[row] = column.item_bytes == 4 ? column.data<int32_t>()[row]
                                          : as_real(column.data<uint64_t>()[row]);
    }
    retype(column, real_);
    for (double real : reals) column.push_real(real);
  }

  std::vector<Column*> named_;
};

}  // namespace

std::unique_ptr<Scanner> ratings_scanner(Type real, Type id, std::string delimiter, size_t cells,
                                         double scale) {
  if (cells < 2) throw std::invalid_argument("a row needs an id and a rating");
  std::vector<CellRule> rules(cells,
                              {true, false, 1, "an id (names=[...] reads any numbers)", false});
  rules.back() = {false, true, scale, "a rating"};
  return std::make_unique<RatingsScanner>(real, id, std::move(delimiter), std::move(rules));
}

std::unique_ptr<Scanner> named_ratings_scanner(Type real, Type id, std::string delimiter,
                                               std::vector<std::string> names,
                                               std::vector<double> scales) {
  std::vector<CellRule> rules;
  for (size_t i = 0; i < names.size(); ++i) {
    const bool real = scales.at(i) != 0;
    rules.push_back({!real || scales[i] == 1, real, real ? scales[i] : 1,
                     (real ? "a number for " : "an integer for ") + quoted(names[i])});
  }
  return std::make_unique<NamedRatingsScanner>(real, id, std::move(delimiter), std::move(rules),
                                               names);
}

}  // namespace feedline
