#include "scan/orders.h"

#include <cmath>

#include "scan/cells.h"

namespace feedline {
namespace {

template <class Real>
class OrdersScanner : public Scanner {
 public:
  OrdersScanner(Type real, Type id, std::string delimiter, size_t items)
      : delimiter_(checked_delimiter(std::move(delimiter))),
        wanted_items_(items),
        order_(add_column("order", id)),
        offsets_(add_offsets()),
        items_(add_ragged("items", real, offsets_, 3)),
        baseline_(add_column("baseline", Type::kFloat64)) {}

 private:
  bool scan_line(const char* at, const char* end) override {
    const size_t before = items_.size();
    if (!(delimiter_.size() == 1 && read_plain(at, end)) && !read_any(at, end)) return false;
    const size_t items = (items_.size() - before) / 3;
    if (wanted_items_ && items != wanted_items_) {
      throw BadLine{"the order has " + std::to_string(items) +
                    " items, but items=" + std::to_string(wanted_items_) +
                    ". Leave that option out, or pass on_error=\"skip\" to keep only such orders."};
    }
    offsets_.push<int64_t>(items_.size() / 3);
    return true;
  }

  // The fast path: bare numbers. It adds a row, or nothing and leaves the line to `read_any`.
  bool read_plain(const char* at, const char* end) {
    const char separator = delimiter_[0];
    uint64_t order = 0;
    if (parse_unsigned(at, order) != Parsed::kOk || order > order_.largest_id()) return false;
    Real* const sizes = reinterpret_cast<Real*>(items_.buffer.room((end - at) / 2 * sizeof(Real)));
    size_t count = 0, positive = 0;
    const char* last = at;
    for (; *at == separator; ++count) {
      last = ++at;
      if (!is_digit(*at) || parse_real(at, sizes[count]) != Parsed::kOk) return false;
      positive += sizes[count] > 0;
    }
    if (at != end || count % 3 != 1 || count == 1) return false;
    positive -= sizes[--count] > 0;
    count = without_padding({sizes, count});
    double baseline = 0;
    if (positive != count || parse_real(last, baseline) != Parsed::kOk) return false;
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
    sizes_.resize(without_padding(sizes_));
    for (size_t i = 0; i < sizes_.size(); ++i) {
      if (!(sizes_[i] > 0) || std::isinf(sizes_[i])) {
        fail_expected("a positive size for item " + std::to_string(i / 3 + 1), cells_[i]);
      }
      items_.push(sizes_[i]);
    }
    return true;
  }

  // How many of the sizes come before any items of 0,0,0 at the end.
  static size_t without_padding(std::span<const Real> sizes) {
    size_t count = sizes.size();
    while (count && sizes[count - 1] == 0) --count;
    return (count + 2) / 3 * 3;
  }

  const std::string delimiter_;
  const size_t wanted_items_;
  Column& order_;
  Column& offsets_;
  Column& items_;
  Column& baseline_;
  std::vector<std::string_view> cells_;
  std::vector<Real> sizes_;
};

}  // namespace

std::unique_ptr<Scanner> orders_scanner(Type real, Type id, std::string delimiter, size_t items) {
  if (real == Type::kFloat32) {
    return std::make_unique<OrdersScanner<float>>(real, id, std::move(delimiter), items);
  }
  return std::make_unique<OrdersScanner<double>>(real, id, std::move(delimiter), items);
}

}  // namespace feedline
