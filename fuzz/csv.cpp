// The CSV scanner, with its options taken from the input's last four bytes.
#include "scan/csv.h"

#include <algorithm>

#include "check.h"

using namespace feedline;

namespace {

ColumnPlan plan_from(uint8_t bits, size_t place, bool rest) {
  constexpr const char* kPatterns[] = {"iso", "%y%m%d%H", "%d-%b-%Y %I:%M:%S.%f %p%z", "ms"};
  ColumnPlan plan{.place = place, .reading = Reading(bits % 8), .rest = rest};
  const bool narrow = bits & 8;
  if (bits & 16) plan.list = bits & 32 ? "|" : "1";
  if (rest) plan.list.clear(), plan.width = bits >> 4 & 3;
  if (narrow && plan.reading == Reading::kHex && bits & 64) plan.reading = Reading::kTruths;
  plan.least = narrow ? 0 : INT64_MIN;
  plan.most = narrow ? 255 : plan.reading == Reading::kFloat64 ? 0 : INT64_MAX;
  plan.exact = bits & 64;
  plan.required = bits & 32;
  plan.commas = plan.undecided = bits & 128;
  plan.pattern = kPatterns[bits >> 6];
  return plan;
}

size_t last_of(const Buffer& offsets) {
  const std::span all(reinterpret_cast<const int64_t*>(offsets.data()), offsets.size() / 8);
  CHECK(!all.empty() && all[0] == 0 && std::ranges::is_sorted(all));
  return all.back();
}

void check_sizes(const CsvColumn& column, size_t rows) {
  const bool listed = column.plan.rest || !column.plan.list.empty();
  const size_t entries = listed ? last_of(column.row_offsets) : rows;
  CHECK(!listed || column.row_offsets.size() == 8 * (rows + 1));
  if (column.plan.reading == Reading::kText) {
    CHECK(column.text_offsets.size() == 8 * (entries + 1));
    CHECK(column.values.size() == last_of(column.text_offsets));
  } else {
    CHECK(column.values.size() == entries * (column.plan.reading == Reading::kFloat32 ? 4 : 8));
  }
  for (const BadCell& bad : column.bad_cells) CHECK(bad.row < rows);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 5) return 0;
  const uint8_t* options = data + (size -= 4);
  CsvDialect dialect;
  dialect.delimiter = std::array{",", "\t", ";", "::", "|", " "}[options[0] % 6];
  dialect.quotes = Quotes(options[0] / 6 % 3);
  dialect.rest = options[0] & 128;
  dialect.columns = dialect.rest ? 1 : 2;
  dialect.most_cells = options[1] & 1 ? 2 : 4;
  dialect.skip_errors = options[1] & 2;
  dialect.max_record_bytes = options[1] & 4 ? 1 << 20 : 40;
  dialect.spelling.decimal_comma = options[1] & 8;
  dialect.spelling.thousands = std::array{"", ".", ",", "\xc2\xa0"}[options[1] >> 4 & 3];
  if (options[1] & 64) dialect.spelling.missing = {"?", "-999"};
  if (size & 2) dialect.header = {"a", "b"};
  const bool last = options[1] & 128;
  const std::vector plans = {plan_from(options[2], 0, false),
                             plan_from(options[3], 1, dialect.rest)};

  std::vector<char> padded(size + 1 + kPadding, '"');
  std::copy_n(data, size, padded.begin());
  padded[size] = '\n';
  CsvScanner scanner(size & 1);
  const CsvBlock block = scanner.scan(padded, last, dialect, plans);
  CHECK(block.bytes <= size + 1 && block.rows <= block.lines);
  CHECK(block.bytes == size + 1 || !last || block.faults.back().second.fatal);
  for (const CsvColumn& column : scanner.columns()) check_sizes(column, block.rows);

  // The records are the same whichever columns are read.
  const CsvBlock bare = scanner.scan(padded, last, dialect, {});
  CHECK(bare.bytes == block.bytes && bare.rows == block.rows && bare.jumps == block.jumps);
  return 0;
}
