// The kernels that prepare text for Arrow's CSV reader, and that read its cells.
#include "scan/csv.h"

#include <algorithm>

#include "check.h"

using namespace feedline;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const uint8_t options = data[size - 2];
  const std::string delimiter = std::array{",", "\t", ";", "::"}[options & 3];
  std::vector<char> exact(data, data + size - 1);
  exact.back() = '\n';
  const std::string_view text(exact.data(), exact.size());

  CHECK(whole_records(text, delimiter, options & 4 ? 20 : 1 << 20) <= text.size());
  const Tidied tidied = tidy_records(text, delimiter, 3, options & 8 ? 3 : 5);
  CHECK(std::is_sorted(tidied.lines.begin(), tidied.lines.end()));
  CHECK(tidied.lines.size() + tidied.faults.size() <= count_lines(text));

  std::vector<int64_t> offsets = {0};
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '|') offsets.push_back(at), offsets.push_back(at + 1);
  }
  offsets.push_back(text.size() - 1);
  std::vector<Kind> kinds(offsets.size() - 1);
  std::vector<uint64_t> bits(kinds.size());
  const std::vector<char> cells(exact.begin(), exact.end() - 1);
  read_cells(offsets, {cells.data(), cells.size()}, Reading(options / 16 % 3), options & 128, kinds,
             bits);
  return 0;
}
