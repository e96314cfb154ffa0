#include "scan/csv_times.h"

#include <charconv>
#include <chrono>

#include "scan/scanner.h"

namespace feedline {
namespace {

constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};

// Each method takes its part from the start of the text, and is false if it is not there.
class TimeReader {
 public:
  explicit TimeReader(std::string_view text) : text_(text) {}

  bool iso() {
    if (!number(year_, 4, 4)) return false;
    const bool dashes = skip("-");
    if (!number(month_, 2, 2) || skip("-") != dashes || !number(day_, 2, 2)) return false;
    if (text_.empty()) return true;
    if (!(skip("t") || skip(" ")) || !number(hour_, 2, 2)) return false;
    for (int* part : {&minute_, &second_}) {
      if ((skip(":") || at_digit()) && !number(*part, 2, 2)) return false;
      if (part == &minute_ && !text_.starts_with(':') && !at_digit()) break;
      if (part == &second_ && (skip(".") || skip(",")) && !fraction()) return false;
    }
    skip(" ");
    return text_.empty() || zone();
  }

  bool by_pattern(std::string_view pattern) {
    // Digits that touch can only be told apart by their count: "1410210" is no %y%m%d%H.
    bool touches_last = false;
    for (size_t i = 0; i < pattern.size(); ++i) {
      if (pattern[i] != '%' || i + 1 == pattern.size() || pattern[++i] == '%') {
        if (!text_.starts_with(pattern[i])) return false;
        text_.remove_prefix(1);
        if (pattern[i] == ' ' && !pattern.substr(i + 1).starts_with(' ')) {
          while (skip(" ")) continue;
        }
        touches_last = false;
        continue;
      }
      const auto is_number = [](char c) { return std::string_view("YymdHIMS").find(c) < 8; };
      const bool touches_next = i + 2 < pattern.size() && pattern[i + 1] == '%' &&
                                is_number(pattern[i]) && is_number(pattern[i + 2]);
      if (!field(pattern[i], touches_last || touches_next ? 2 : 1)) return false;
      touches_last = touches_next;
    }
    if (twelve_hours_) hour_ = hour_ % 12 + 12 * afternoon_;
    return true;
  }

  std::optional<Time> time() const {
    const auto date = std::chrono::year(year_) / month_ / day_;
    if (!text_.empty() || !date.ok() || hour_ > 23 || minute_ > 59 || second_ > 59) return {};
    const int64_t days = std::chrono::sys_days(date).time_since_epoch().count();
    const int64_t seconds = ((days * 24 + hour_) * 60 + minute_ - offset_) * 60 + second_;
    return Time{seconds * 1'000'000 + nanos_ / 1000, nanos_ % 1000, zoned_};
  }

 private:
  bool field(char code, size_t least) {
    switch (code) {
      case 'Y':
        return number(year_, 4, 4);
      case 'y':
        return number(year_, 2, 2) && (year_ += year_ < 69 ? 2000 : 1900);
      case 'm':
        return number(month_, least, 2);
      case 'd':
        return number(day_, least, 2);
      case 'H':
        return number(hour_, least, 2);
      case 'I':
        twelve_hours_ = true;
        return number(hour_, least, 2) && hour_ >= 1 && hour_ <= 12;
      case 'M':
        return number(minute_, least, 2);
      case 'S':
        return number(second_, least, 2);
      case 'f':
        return fraction();
      case 'z':
        return zone();
      case 'p':
        return (afternoon_ = skip("pm")) || skip("am");
      case 'b':
      case 'B':
        for (month_ = 1; month_ <= 12; ++month_) {
          if (skip(kMonths[month_ - 1].substr(0, code == 'b' ? 3 : 9))) return true;
        }
    }
    return false;
  }

  bool at_digit() const { return !text_.empty() && is_digit(text_[0]); }

  // In any letter case.
  bool skip(std::string_view lower_case) {
    if (text_.size() < lower_case.size()) return false;
    for (size_t i = 0; i < lower_case.size(); ++i) {
      if ((text_[i] | (lower_case[i] >= 'a' ? 0x20 : 0)) != lower_case[i]) return false;
    }
    text_.remove_prefix(lower_case.size());
    return true;
  }

  bool number(int& value, size_t least, size_t most) {
    size_t count = 0;
    for (value = 0; count < most && at_digit(); ++count, text_.remove_prefix(1)) {
      value = 10 * value + (text_[0] - '0');
    }
    return count >= least;
  }

  // Places past the ninth are dropped.
  bool fraction() {
    if (!at_digit()) return false;
    for (int unit = 100'000'000; at_digit(); unit /= 10, text_.remove_prefix(1)) {
      nanos_ = (unit == 100'000'000 ? 0 : nanos_) + unit * (text_[0] - '0');
    }
    return true;
  }

  bool zone() {
    zoned_ = true;
    if (skip("z") || skip("utc")) return true;
    const bool west = skip("-");
    int hours = 0, minutes = 0;
    if (!(west || skip("+")) || !number(hours, 2, 2)) return false;
    if ((skip(":") || at_digit()) && !number(minutes, 2, 2)) return false;
    offset_ = (west ? -1 : 1) * (60 * hours + minutes);
    return hours < 24 && minutes < 60;
  }

  std::string_view text_;
  int year_ = 1900, month_ = 1, day_ = 1, hour_ = 0, minute_ = 0, second_ = 0, nanos_ = 0;
  int offset_ = 0;  // in minutes
  bool twelve_hours_ = false, afternoon_ = false, zoned_ = false;
};

// A count since 1970, of which one is `kUnit` nanoseconds. Finer places than those are dropped.
template <int64_t kUnit>
std::optional<Time> parse_count(std::string_view text) {
  constexpr int64_t kLast = 253'402'300'799'999'999;  // the last microsecond of the year 9999
  const int sign = text.starts_with('-') ? -1 : 1;
  const char *const first = text.data() + (sign < 0), *const end = text.data() + text.size();
  uint64_t whole = 0;
  auto [at, error] = std::from_chars(first, end, whole);
  if (error != std::errc() || whole > __int128{kLast} * 1000 / kUnit) return {};
  const int64_t micros = kUnit == 1 ? whole / 1000 : whole * (kUnit / 1000);
  int64_t nanos = kUnit == 1 ? whole % 1000 : 0, unit = kUnit;
  if (at < end && (*at == '.' || *at == ',') && end - at > 1) {
    for (++at; at < end && is_digit(*at); ++at) nanos += (unit /= 10) * (*at - '0');
  }
  if (at != end) return {};
  return Time{sign * (micros + nanos / 1000), sign * (nanos % 1000), true};
}

}  // namespace

std::optional<Time> parse_time(std::string_view text, std::string_view pattern) {
  if (pattern == "s") return parse_count<1'000'000'000>(text);
  if (pattern == "ms") return parse_count<1'000'000>(text);
  if (pattern == "us") return parse_count<1'000>(text);
  if (pattern == "ns") return parse_count<1>(text);
  TimeReader reader(text);
  if (!(pattern == "iso" ? reader.iso() : reader.by_pattern(pattern))) return {};
  return reader.time();
}

}  // namespace feedline
