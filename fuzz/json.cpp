// The scanner of JSON Lines: its buffers fit its counts, and a bad line leaves no trace.
#include "scan/json.h"

#include <algorithm>

#include "check.h"

using namespace feedline;

namespace {

using Keys = std::vector<std::tuple<JsonPath, uint32_t, size_t, std::string, std::string>>;

Scanned scan(JsonScanner& scanner, std::string_view lines) {
  std::vector<char> padded(lines.size() + kPadding, '"');
  std::ranges::copy(lines, padded.begin());
  return scanner.scan(padded, SIZE_MAX, true);
}

std::string bytes_of(const Buffer& buffer) {
  return {reinterpret_cast<const char*>(buffer.data()), buffer.size()};
}

void check_sizes(const JsonKey& key) {
  if (!key.state.count || key.state.kinds & kJsonObject) return;
  const JsonKey* holder = key.parent;
  while (holder->parent && !(holder->state.kinds & kJsonList)) holder = holder->parent;
  const size_t slots = holder->state.entries;
  CHECK(key.state.count <= slots && kinds_fit(key.state.kinds));
  if (key.state.kinds & (kJsonNumber | kJsonBoolean)) {
    CHECK(key.values.size() == 8 * slots && !key.ends.size());
    return;
  }
  const std::span ends(reinterpret_cast<const uint64_t*>(key.ends.data()), key.ends.size() / 8);
  CHECK(ends.size() == slots + 1 && ends[0] == 0 && std::ranges::is_sorted(ends));
  CHECK(ends.back() == (key.state.kinds & kJsonText ? key.values.size() : key.state.entries));
}

Keys keys_of(JsonScanner& scanner, bool with_values) {
  Keys keys;
  for (const JsonKey* key : scanner.found()) {
    if (with_values) check_sizes(*key);
    keys.emplace_back(JsonScanner::path_of(*key), key->state.kinds, key->state.count,
                      with_values ? bytes_of(key->values) : "",
                      with_values ? bytes_of(key->ends) : "");
  }
  return keys;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string text(data, data + size);
  std::ranges::replace(text, '\r', '\n');
  text += '\n';
  JsonOptions options{.wanted = {}, .skip_errors = true, .kept_whole = bool(size & 1)};
  if (size & 2) options.wanted = {"a", "b", "b.a"};
  JsonScanner scanner(options);
  const Scanned all = scan(scanner, text);
  CHECK(all.rows + all.faults.size() + scanner.blank_lines().size() == all.lines);
  const Keys keys = keys_of(scanner, true), kinds = keys_of(scanner, false);

  // The same keys are found without their values.
  options.keep_values = false;
  JsonScanner survey(options);
  CHECK(scan(survey, text).rows == all.rows && keys_of(survey, false) == kinds);

  // Passing over all keys refuses no line that reading them takes.
  options.wanted.emplace();
  JsonScanner skipper(options);
  for (const Fault& fault : scan(skipper, text).faults) {
    CHECK(std::ranges::count(all.faults, fault.line, &Fault::line));
  }

  for (const Fault& fault : all.faults) {
    std::fill(&text[fault.offset], &text[text.find('\n', fault.offset)], ' ');
  }
  CHECK(scan(scanner, text).faults.empty() && keys_of(scanner, true) == keys);
  return 0;
}
