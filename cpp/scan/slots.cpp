#include "scan/slots.h"

#include <algorithm>

#include "scan/slot_names.h"

namespace feedline {
namespace {

class ListedSlots final : public Scanner {
 public:
  ListedSlots(Type real, Type id, const SlotsOptions& options)
      : names_(options.value_first), fill_(options.fill), counted_(options.counted) {
    for (const auto& [name, dense, width] : options.listed) {
      names_.add(name);
      const Type type = dense ? real : id;
      Column* offsets = width ? nullptr : &add_offsets();
      Column* values = width ? &add_column(name, type, width > 1 ? width : 0)
                             : &add_ragged(name, type, *offsets);
      slots_.push_back({values, offsets, dense, width});
      cells_a_row_ += std::max<size_t>(width, 1);
    }
  }

 private:
  struct Slot {
    Column* values;
    Column* offsets;
    bool dense;
    size_t width;

    [[gnu::always_inline]] Parsed read(const char*& at) const {
      return dense ? values->read_real(at) : values->read_id(at);
    }
  };

  bool scan_line(const char* at, const char* end) override {
    if ((at = skip_blanks(at)) == end) return false;
    if (rows() * cells_a_row_ > kMostCellsABlock) throw BlockTooWide();
    counted_ ? read_counted(at, end) : read_named(at, end);
    for (const Slot& slot : slots_) end_slot(slot);
    return true;
  }

  void read_named(const char* at, const char* end) {
    for (; at != end; at = skip_blanks(at)) {
      const SlotNames::Token token = names_.cut(at);
      if (token.slot == SlotNames::kUnknown) {
        at += token_at(at).size();
        continue;
      }
      const Parsed parsed = slots_[token.slot].read(at = token.value);
      at = names_.end_of(token, at);
      if (parsed != Parsed::kOk || !at) fail(slots_[token.slot], parsed, names_.value_of(token));
    }
  }

  void read_counted(const char* at, const char* end) {
    for (const Slot& slot : slots_) {
      const char* token = at;
      uint64_t count;
      if (parse_unsigned(at, count) != Parsed::kOk || !ends_token(*at)) {
        fail_expected("the count of slot " + quoted(slot.values->name), token_at(token));
      }
      for (at = skip_blanks(at); count; --count, at = skip_blanks(at)) {
        token = at;
        const Parsed parsed = slot.read(at);
        if (parsed != Parsed::kOk || !ends_token(*at)) fail(slot, parsed, token_at(token));
      }
    }
    if (at != end) fail_expected("the end of the line after the listed slots", token_at(at));
  }

  void end_slot(const Slot& slot) {
    Column& values = *slot.values;
    const size_t first = slot.width ? rows() * slot.width : slot.offsets->data<int64_t>()[rows()];
    const size_t count = values.size() - first;
    if (count == 0 && slot.dense) {
      for (size_t i = 0; i < slot.width; ++i) values.push_real(0);
    } else if (count == 0 && fill_) {
      for (size_t i = 0; i < std::max<size_t>(slot.width, 1); ++i) values.push_integer(*fill_);
    } else if (slot.width && count != slot.width) {
      throw BadLine{"slot " + quoted(values.name) + " has " + std::to_string(count) +
                    " values, but its width is " + std::to_string(slot.width) +
                    (count ? ". List it without a width." : ". Pass fill=, or give no width.")};
    }
    if (slot.offsets) end_row(*slot.offsets, values);
  }

  [[noreturn]] static void fail(const Slot& slot, Parsed parsed, std::string_view value) {
    if (parsed == Parsed::kTooLarge) fail_too_large(value, *slot.values);
    fail_expected((slot.dense ? "a number in the dense slot " : "an id in the sparse slot ") +
                      quoted(slot.values->name),
                  value);
  }

  SlotNames names_;
  std::vector<Slot> slots_;
  std::optional<uint64_t> fill_;
  bool counted_;
  size_t cells_a_row_ = 0;
};

// Which slots there are, and of which type, is known only at a block's end. Until then the
// values wait in one list, so a file of too many slots is refused before any has offsets.
class AllSlots final : public Scanner {
 public:
  AllSlots(Type real, Type id, const SlotsOptions& options)
      : names_(options.value_first), fill_(options.fill), real_("", real), id_("", id) {}

 private:
  struct Value {
    uint32_t slot;
    enum : uint32_t { kUnsigned, kNegative, kReal } kind;
    uint64_t bits;

    double real() const {
      if (kind == kReal) return std::bit_cast<double>(bits);
      return kind == kNegative ? -static_cast<double>(bits) : static_cast<double>(bits);
    }
  };

  void start_block() override {
    columns().clear();
    names_.shrink_to(kept_names_ = 0);
    values_.clear();
    row_ends_.clear();
  }

  bool scan_line(const char* at, const char* end) override {
    if ((at = skip_blanks(at)) == end) return false;
    for (; at != end; at = skip_blanks(at)) {
      SlotNames::Token token = names_.cut(at);
      if (token.slot == SlotNames::kUnknown) token.slot = add_name(token.name);
      at = read_value(token, values_.emplace_back());
    }
    row_ends_.push_back(values_.size());
    kept_names_ = names_.size();
    return true;
  }

  void take_back_row() override {
    values_.resize(row_ends_.empty() ? 0 : row_ends_.back());
    names_.shrink_to(kept_names_);
  }

  size_t add_name(std::string_view name) {
    if (names_.size() == kMostSlots) {
      throw BadLine{
          "there are more than 10,000 slots. List those you need. If the values come "
          "first, pass value_first=True.",
          true};
    }

    return names_.add(name);
  }

  const char* read_value(const SlotNames::Token& token, Value& value) const {
    value.slot = static_cast<uint32_t>(token.slot);
    const bool negative = *token.value == '-';
    const char* at = token.value + (negative || *token.value == '+');
    Parsed parsed = at[1] == '.' ? Parsed::kNoNumber : parse_unsigned(at, value.bits);
    if (const char* end = names_.end_of(token, at); end && parsed != Parsed::kNoNumber) {
      value.kind = negative ? Value::kNegative : Value::kUnsigned;
      if (negative && id_.type == Type::kUint64) {
        throw BadLine{quoted(names_.value_of(token)) + " does not fit id_dtype=\"uint64\". " +
                      "List the slots, with " + quoted(token.name) + " in dense=."};
      }
      if (parsed != Parsed::kOk || value.bits > id_.largest_id() + negative) {
        fail_too_large(names_.value_of(token), id_);
      }
      return end;
    }
    float narrow = 0;
    double wide = 0;
    at = token.value;
    parsed = real_.item_bytes == 4 ? parse_real(at, narrow) : parse_real(at, wide);
    at = names_.end_of(token, at);
    if (parsed == Parsed::kTooLarge) fail_too_large(names_.value_of(token), real_);
    if (parsed != Parsed::kOk || !at) {
      fail_expected("a number in slot " + quoted(token.name), names_.value_of(token));
    }
    value.kind = Value::kReal;
    value.bits = std::bit_cast<uint64_t>(real_.item_bytes == 4 ? narrow : wide);
    return at;
  }

  void finish_block() override {
    if (rows() * names_.size() > kMostCellsABlock) throw BlockTooWide();
    struct Slot {
      size_t count = 0;
      bool real = false;
      Column* offsets = nullptr;
      Column* values = nullptr;
    };
    std::vector<Slot> slots(names_.size());
    for (const Value& value : values_) {
      ++slots[value.slot].count;
      slots[value.slot].real |= value.kind == Value::kReal;
    }
    for (size_t number = 0; Slot& slot : slots) {
      slot.offsets = &add_offsets();
      slot.offsets->buffer.reserve(8 * (rows() + 1));
      slot.offsets->push<int64_t>(0);
      slot.values = &add_ragged(names_[number++], (slot.real ? real_ : id_).type, *slot.offsets);
      slot.values->buffer.reserve(slot.values->item_bytes * slot.count);
    }
    for (size_t next = 0, row = 0; row < rows(); ++row) {
      for (; next < row_ends_[row]; ++next) push(*slots[values_[next].slot].values, values_[next]);
      for (const Slot& slot : slots) {
        if (fill_ && slot.values->size() == slot.offsets->data<uint64_t>()[row]) {
          push(*slot.values, {0, Value::kUnsigned, *fill_});
        }
        end_row(*slot.offsets, *slot.values);
      }
    }
  }

  void push(Column& column, const Value& value) const {
    if (column.type == real_.type) return column.push_real(value.real());
    column.push_integer(value.kind == Value::kNegative ? 0 - value.bits : value.bits);
  }

  SlotNames names_;
  size_t kept_names_ = 0;
  std::vector<Value> values_;
  std::vector<size_t> row_ends_;
  std::optional<uint64_t> fill_;
  Column real_, id_;  // never filled: they stand for their types
};

}  // namespace

std::unique_ptr<Scanner> slots_scanner(Type real, Type id, SlotsOptions options) {
  if (options.listed.empty()) return std::make_unique<AllSlots>(real, id, options);
  return std::make_unique<ListedSlots>(real, id, options);
}

}  // namespace feedline
