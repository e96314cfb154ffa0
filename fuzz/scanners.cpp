// Any text gives columns that fit their offsets. They are the same with and without vector code,
// and the same as if the bad lines had never been there. The last two bytes choose the options.
#include <numeric>
#include <tuple>

#include "check.h"
#include "scan/criteo.h"
#include "scan/entries.h"
#include "scan/orders.h"
#include "scan/pointer.h"
#include "scan/routes.h"
#include "scan/slots.h"
#include "scan/vector_code.h"

using namespace feedline;

namespace {

std::unique_ptr<Scanner> make_scanner(uint8_t types, uint8_t options) {
  static const std::string_view format = getenv("FUZZ_TARGET") ? getenv("FUZZ_TARGET") : "libsvm";
  const Type real = types & 1 ? Type::kFloat64 : Type::kFloat32;
  const Type id = static_cast<Type>(types / 2 % 3);
  const auto flag = [=](int bit) -> bool { return options >> bit & 1; };
  const auto count = [=](int bit) { return flag(bit) ? std::optional<uint64_t>(9) : std::nullopt; };
  const std::string delimiter = std::array{"\t", ",", ";", "::"}[options >> 1 & 3];

  if (format == "libsvm") {
    const auto indented = IndentedWeights((options >> 6) % 3);
    return libsvm_scanner(real, id,
                          {real, flag(0), flag(2), count(4), count(5), indented,
                           flag(1) && !flag(0) ? Matrix::kFilledRows : Matrix::kNo});
  }
  if (format == "libffm") return libffm_scanner(real, id);
  if (format == "ipinyou") return ipinyou_scanner(real, id);
  if (format == "pointer") return pointer_scanner(real, id, TourCheck(options % 3), flag(4));
  if (format == "routes") return routes_scanner(real, id, flag(0), flag(4));
  if (format == "orders") return orders_scanner(real, id, delimiter, flag(4) ? 2 : 0, flag(5));
  if (format == "slots") {
    std::vector<ListedSlot> listed = {{"a", false, flag(4)}, {"b", true, 2u * flag(5)}};
    if (!flag(0)) listed.clear();
    return slots_scanner(real, id, {listed, count(1), flag(2), flag(0) && flag(6)});
  }
  CHECK(format == "criteo");
  std::vector<int> fields(flag(4) ? 39 : flag(5) ? 41 : 40);
  std::iota(fields.begin(), fields.end(), 40 - static_cast<int>(fields.size()));
  return criteo_scanner(real, id, delimiter, fields);
}

struct Result {
  std::vector<std::tuple<std::string, Type, std::string>> columns;
  std::vector<size_t> bad_offsets;
};

Result scan(Scanner& scanner, const std::string& text, char padding) {
  std::vector<char> padded(text.size() + kPadding, padding);
  text.copy(padded.data(), text.size());
  const Scanned scanned = scanner.scan(padded, 1 << 20, true);
  Result result;
  for (const Fault& fault : scanned.faults) result.bad_offsets.push_back(fault.offset);
  for (Column& column : scanner.columns()) {
    if (column.hidden) continue;
    const size_t entries = column.offsets ? column.offsets->data<int64_t>()[scanned.rows]
                                          : scanned.rows + column.name.empty();
    CHECK(column.size() == entries * std::max<size_t>(column.width, 1));
    const char* bytes = column.data<char>();
    result.columns.emplace_back(column.name, column.type,
                                std::string(bytes, bytes + column.buffer.size()));
  }
  for (Column& column : scanner.columns()) column.buffer.take();
  return result;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  if (size < 2) return 0;
  std::string text(data, data + size - 2);
  text += '\n';
  allow_vector_code(true);
  const auto fast = make_scanner(data[size - 2], data[size - 1]);
  allow_vector_code(false);
  const auto portable = make_scanner(data[size - 2], data[size - 1]);

  const Result result = scan(*fast, text, '7'), plain = scan(*portable, text, ' ');
  CHECK(result.columns == plain.columns && result.bad_offsets == plain.bad_offsets);
  for (auto bad = result.bad_offsets.rbegin(); bad != result.bad_offsets.rend(); ++bad) {
    text.erase(*bad, text.find_first_of("\r\n", *bad) - *bad);
  }
  const Result clean = scan(*fast, text, '\n');
  CHECK(clean.columns == result.columns && clean.bad_offsets.empty());
  return 0;
} catch (const BlockTooWide&) {
  return 0;  // a reader would halve the block
}
