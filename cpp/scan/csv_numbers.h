// What a CSV cell spells: a number of some kind, a gap, or text.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace feedline {

// Bits, so that a column can gather those of its cells. A cell has one of them up to kText.
enum Kind : uint32_t {
  kEmpty = 1 << 0,    // or one of the user's spellings of a gap
  kMissing = 1 << 1,  // such as "NA" or "nan"
  kNegative = 1 << 2,
  kInteger = 1 << 3,
  kUnsigned = 1 << 4,  // past int64
  kHuge = 1 << 5,      // an integer that no 64 bits hold
  kBareReal = 1 << 6,
  kPointReal = 1 << 7,
  kCommaReal = 1 << 8,
  kPointGroup = 1 << 9,   // "1.200", taken for 1.2, where a comma might be the decimal mark
  kCommaGroup = 1 << 10,  // "1,200", likewise
  kOverflow = 1 << 11,    // past float64
  kText = 1 << 12,
  kPastFloat32 = 1 << 13,  // see `fits_float`
  kGrouped = 1 << 14,      // it had marks of thousands
  kNan = 1 << 15,          // the gap "nan"
  kZonedTime = 1 << 16,    // with an offset, or a count since 1970
  kLocalTime = 1 << 17,
  kLeadingZero = 1 << 18,  // an integer such as "007"
  kPastMicroseconds = 1 << 19,
  kCurrency = 1 << 20,  // the first of one bit for each sign
};

inline constexpr uint32_t kGaps = kEmpty | kMissing;
inline constexpr uint32_t kIntegers = kNegative | kInteger | kUnsigned;

// Up to here, float32 keeps three decimal places, which is taken to be enough.
inline constexpr double kSmallReal = 0x1p14;

// Whether `value` is small, or float32 gives its digits back. Past 2^24 it must be exact.
bool fits_float(double value);

// The length of the sign and the groups of digits that `cell` starts with, or 0 if it has no such
// groups. The last has three digits, and those before it may have two, as in India.
size_t grouped_length(std::string_view cell, std::string_view mark);

struct Spelling {
  bool decimal_comma = false;
  std::string thousands;
  std::vector<std::string> missing;
};

struct Number {
  uint32_t kind;
  uint64_t integer;  // for kIntegers
  double real;       // NaN for gaps and text
};

// Reads any cell. The loops over a column call it for those that their fast paths leave.
class NumberReader {
 public:
  explicit NumberReader(Spelling spelling) : spelling_(std::move(spelling)) {}

  const Spelling& spelling() const { return spelling_; }
  bool is_marked_missing(std::string_view cell) const;
  Number read(std::string_view cell);

 private:
  Spelling spelling_;
  std::string copy_;
};

}  // namespace feedline
