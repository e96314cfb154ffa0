#include "scan/csv_numbers.h"

#include <algorithm>
#include <cmath>

#include "scan/cells.h"

namespace feedline {
namespace {

constexpr std::string_view kGapWords[] = {"NA",   "N/A", "n/a", "#N/A", "NULL", "null", "None",
                                          "<NA>", "\\N", "?",   "-",    "–",    "—"};
constexpr std::string_view kCurrencies[] = {"$", "€", "£", "¥", "₹"};

// Takes a currency sign, and any blank beside it, from either end of `cell`. Gives its kind, or 0.
uint32_t take_currency(std::string_view& cell) {
  constexpr std::string_view kFixedBlank = "\xc2\xa0";
  if (is_digit(cell.front()) && is_digit(cell.back())) return 0;
  for (uint32_t kind = kCurrency; const std::string_view sign : kCurrencies) {
    if (cell.size() > sign.size() && (cell.starts_with(sign) || cell.ends_with(sign))) {
      cell.starts_with(sign) ? cell.remove_prefix(sign.size()) : cell.remove_suffix(sign.size());
      if (cell.starts_with(kFixedBlank)) cell.remove_prefix(kFixedBlank.size());
      if (cell.ends_with(kFixedBlank)) cell.remove_suffix(kFixedBlank.size());
      cell = trimmed(cell);
      return kind;
    }
    kind <<= 1;
  }
  return 0;
}

// A line end and padding come after `cell`.
Number read_ended(std::string_view cell, bool decimal_comma) {
  const char *const first = cell.data(), *const end = first + cell.size();
  const bool negative = *first == '-';
  const char* at = first + (negative || *first == '+');
  uint64_t size;
  const Parsed whole = parse_unsigned(at, size);
  const char mark = *at;
  uint32_t kind = mark == '.' ? kPointReal : mark == ',' ? kCommaReal : kBareReal;
  if (whole != Parsed::kNoNumber && at == end) {
    kind = size > INT64_MAX ? kUnsigned : kInteger;
    if (negative && size) kind = size - 1 > INT64_MAX ? kHuge : kNegative;
    if (whole == Parsed::kTooLarge) kind = kHuge;
    if (const char* digits = first + !is_digit(*first); *digits == '0' && end - digits > 1) {
      kind |= kLeadingZero;
    }
  } else if (decimal_comma && kind != kBareReal && grouped_length(cell, {at, 1}) == cell.size()) {
    kind = mark == '.' ? kPointGroup : kCommaGroup;
  }
  double real = NAN;
  const Parsed parsed = parse_real(at = first, real, decimal_comma && mark == ',' ? ',' : '.');
  if (parsed == Parsed::kNoNumber || at != end) {
    return {std::ranges::count(kGapWords, cell) ? kMissing : kText, 0, NAN};
  }
  if (parsed == Parsed::kTooLarge) kind = kOverflow;
  if (std::isnan(real)) kind = kMissing | kNan;
  if (!fits_float(real)) kind |= kPastFloat32;
  return {kind, negative ? 0 - size : size, real};
}

}  // namespace

size_t grouped_length(std::string_view cell, std::string_view mark) {
  size_t at = cell.starts_with('-') || cell.starts_with('+'), groups = 0, digits = 0;
  if (cell.substr(at).starts_with('0')) return 0;
  for (;; at += mark.size(), ++groups) {
    for (digits = 0; at < cell.size() && is_digit(cell[at]); ++at) ++digits;
    if (digits > 3 || digits < (groups ? 2 : 1)) return 0;
    if (!cell.substr(at).starts_with(mark)) return groups && digits == 3 ? at : 0;
  }
}

bool fits_float(double value) {
  const double narrow = static_cast<float>(value);
  if (!(std::abs(value) > kSmallReal) || narrow == value) return true;
  for (int places = 1; places <= 8 && std::abs(value) < 0x1p24; ++places) {
    const double scale = kExactPowers[places];
    if (std::nearbyint(narrow * scale) / scale == value) return true;
  }
  return false;
}

bool NumberReader::is_marked_missing(std::string_view cell) const {
  return std::ranges::find(spelling_.missing, trimmed(cell)) != spelling_.missing.end();
}

Number NumberReader::read(std::string_view cell) {
  cell = trimmed(cell);
  if (cell.empty() || is_marked_missing(cell)) return {kEmpty, 0, NAN};
  constexpr std::string_view kMinusSign = "\xe2\x88\x92";  // as typeset tables have it
  const size_t minus_bytes = cell.starts_with(kMinusSign) ? kMinusSign.size() : cell[0] == '-';
  const bool minus = minus_bytes && minus_bytes < cell.size();
  if (minus) cell.remove_prefix(minus_bytes);
  const uint32_t currency = take_currency(cell);
  const std::string& mark = spelling_.thousands;
  const size_t grouped = mark.empty() ? 0 : grouped_length(cell, mark);
  copy_.resize(std::max(copy_.size(), cell.size() + 2 + kPadding));
  copy_[0] = '-';
  char* end = std::copy_if(cell.begin(), cell.begin() + grouped, copy_.data() + minus,
                           [](char c) { return is_digit(c) || c == '-'; });
  end = std::copy(cell.begin() + grouped, cell.end(), end);
  *end = '\n';
  Number number = read_ended({copy_.data(), end}, spelling_.decimal_comma);
  if (grouped && number.kind != kText) number.kind |= kGrouped;
  if (currency) number.kind = number.kind & (kText | kGaps) ? kText : number.kind | currency;
  return number;
}

}  // namespace feedline
