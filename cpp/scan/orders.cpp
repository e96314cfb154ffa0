#include "scan/orders.h"

#include <cmath>

#include "scan/cells.h"
#include "scan/csv_numbers.h"
#include "scan/plain_cells.h"
#include "scan/vector_code.h"

namespace feedline {
namespace {

template <class Real>
class OrdersScanner : public Scanner {
 public:
  OrdersScanner(Type real, Type id, std::string delimiter, size_t items, bool doubt_points)
      : delimiter_(checked_delimiter(std::move(delimiter))),
        wanted_items_(items),
        doubt_points_(doubt_points),
        order_(add_column("order", id)),
        offsets_(add_offsets()),
        items_(add_ragged("items", real, offsets_, 3)),
        baseline_(add_column("baseline", Type::kFloat64)) {}

 private:
  bool scan_line(const char* at, const char* end) override {
    if (doubt_points_ && std::memchr(at, '.', end - at)) refuse_groups(at, end);
    const size_t before = items_.size();
    const bool plain = delimiter_.size() == 1 && fast_path_.read(*this, at, end);
    if (!plain && !read_any(at, end)) return false;
    const size_t items = (items_.size() - before) / 3;
    if (wanted_items_ && items != wanted_items_) {
      throw BadLine{"the order has " + std::to_string(items) +
                    " items, but items=" + std::to_string(wanted_items_) +
                    ". Leave that option out, or pass on_error=\"skip\" to keep only such orders."};
    }
    offsets_.push<int64_t>(items_.size() / 3);
    return true;
  }

  void refuse_groups(const char* at, const char* end) const {
    for (Cells cells(at, end, delimiter_); !cells.done();) {
      if (const std::string_view cell = trimmed(cells.next()); grouped_length(cell, ".")) {
        throw BadLine{"the point in " + quoted(cell) +
                      " may mark thousands. Remove it if so, or pass fl.Orders(delimiter=\";\") "
                      "if points mark decimals."};
      }
    }
  }

  // The fast path: bare numbers. It adds a row, or nothing and leaves the line to `read_any`.
  template <bool kAvx2>
  [[gnu::always_inline]] bool read_plain(const char* at, const char* end) {
    PlainCells<kAvx2> cells;
    if (!cells.cut(at, end, delimiter_[0])) return false;
    size_t count = cells.count() - 2;
    if (cells.count() < 5 || count % 3) return false;
    uint64_t order = 0;
    double baseline = 0;
    const char* last = cells.start(count + 1);
    if (parse_unsigned(at, order) != Parsed::kOk || at + 1 != cells.start(1) ||
        order > order_.largest_id() || parse_real(last, baseline) != Parsed::kOk || last != end) {
      return false;
    }
    while (count && std::memcmp(cells.start(count - 2), padding_.data(), 6) == 0) count -= 3;
    Real* const sizes = reinterpret_cast<Real*>(items_.buffer.room((count + 3) * sizeof(Real)));
    if (!cells.template read_integers<true>(1, count, sizes)) {
      for (size_t i = 0; i < count; ++i) {
        const char* size = cells.start(i + 1);
        if (!is_digit(*size) || parse_real(size, sizes[i]) != Parsed::kOk ||
            size + 1 != cells.start(i + 2) || sizes[i] == 0) {
          return false;
        }
      }
    }
    order_.push_integer(order);
    items_.buffer.advance(count * sizeof(Real));
    baseline_.push(baseline);
    return true;
  }

  // False for a row of empty cells.
  bool read_any(const char* at, const char* end) {
    Cells cells(at, end, delimiter_);
    const size_t count = Cells(cells).count_rest();
    if (count == 0) return false;
    if (count < 3) fail_expected("an order's number, its sizes and a baseline", {at, end});
    order_.push_integer(cells.integer(cells.next(), order_, "an order's number"));
    cells_.clear();
    for (size_t i = 2; i < count; ++i) cells_.push_back(cells.next());
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    sizes_.clear();
    for (std::string_view cell : cells_) sizes_.push_back(cells.real(cell, items_, "a size"));
    baseline_.push(cells.real(cells.next(), baseline_, "a baseline"));
    if (sizes_.size() % 3) {
      throw BadLine{"expected three sizes an item between the order's number and its baseline, " +
                    ("found " + std::to_string(sizes_.size()))};
    }
    while (!sizes_.empty() && sizes_.back() == 0) sizes_.pop_back();
    sizes_.resize((sizes_.size() + 2) / 3 * 3);  // only whole items of zeros are padding
    for (size_t i = 0; i < sizes_.size(); ++i) {
      if (!(sizes_[i] > 0) || std::isinf(sizes_[i])) {
        fail_expected("a positive size for item " + std::to_string(i / 3 + 1), cells_[i]);
      }
      items_.push(sizes_[i]);
    }
    return true;
  }

  const std::string delimiter_;
  const std::array<char, 6> padding_ = {'0', delimiter_[0], '0', delimiter_[0], '0', delimiter_[0]};
  const size_t wanted_items_;
  const bool doubt_points_;
  Column& order_;
  Column& offsets_;
  Column& items_;
  Column& baseline_;
  std::vector<std::string_view> cells_;
  std::vector<Real> sizes_;
  FastPath fast_path_;
  friend FastPath;
};

}  // namespace

std::unique_ptr<Scanner> orders_scanner(Type real, Type id, std::string delimiter, size_t items,
                                        bool doubt_points) {
  if (real == Type::kFloat32) {
    return std::make_unique<OrdersScanner<float>>(real, id, std::move(delimiter), items,
                                                  doubt_points);
  }
  return std::make_unique<OrdersScanner<double>>(real, id, std::move(delimiter), items,
                                                 doubt_points);
}

}  // namespace feedline
