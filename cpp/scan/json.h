// JSON Lines: one object a line, whose keys become columns.
#pragma once

#include <optional>
#include <unordered_set>

#include "scan/json_key.h"
#include "scan/scanner.h"

namespace feedline {

inline constexpr size_t kMostJsonLevels = 64;
// With the objects and lists that hold them. The caller allows far fewer columns.
inline constexpr size_t kMostJsonKeys = 100'000;
inline constexpr const char* kTooManyJsonKeys =
    "the records have more than 10,000 different keys. Name those that you need in columns=. If "
    "the keys are ids, make a record of each, as with: jq -c 'to_entries[]'";

// The names that lead from a record to a key. Nothing stands for the entries of a list.
using JsonPath = std::vector<std::optional<std::string>>;

struct JsonOptions {
  // The dotted names of the keys to read, with those of their parents. The others are passed over.
  std::optional<std::unordered_set<std::string>> wanted;
  bool keep_values = true;  // or find only the keys and their kinds
  bool skip_errors = false;
  bool kept_whole = true;  // the caller keeps all blocks, which may then share their memory
};

// Each block is scanned without regard to the others, and gives the keys that it has.
// A value that does not fit beside the key's earlier ones in the block makes its line bad.
class JsonScanner final : public Scanner {
 public:
  explicit JsonScanner(JsonOptions options) : options_(std::move(options)) {}

  // For the next scan: the kinds of values that keys are taken to have had before the block,
  // and whether it may throw BlockTooWide.
  void prepare(std::vector<std::pair<JsonPath, uint32_t>> known, bool may_halve) {
    known_ = std::move(known), may_halve_ = may_halve;
  }

  // The keys of the last scan by first appearance, after the records themselves.
  // Their buffers are whole unless the scan stopped at a fault.
  std::vector<JsonKey*> found();
  static JsonPath path_of(const JsonKey& key);
  const std::vector<size_t>& blank_lines() const { return blank_lines_; }

 private:
  struct Saved {
    JsonKey* key;
    JsonKey::State state;
    size_t value_bytes, end_bytes;
  };

  void start_block() override;
  bool scan_line(const char* at, const char* end) override;
  void take_back_row() override;
  void finish_block() override;
  std::string too_long(size_t limit) const override;

  void read_record(const char* at, const char* end);
  const char* read_value(JsonKey& key, size_t slot, const char* at, size_t level);
  const char* read_object(JsonKey& key, size_t slot, const char* at, size_t level);
  const char* read_list(JsonKey& key, const char* at, size_t level);
  const char* read_number(JsonKey& key, size_t slot, const char* at);
  const char* read_text(JsonKey& key, const char* at);
  JsonKey* read_key(JsonKey& parent, const char*& at);

  void visit(JsonKey& key, size_t slot);
  void start_value(JsonKey& key, size_t slot, uint32_t kinds, const char* at);
  void push_integer(JsonKey& key, int64_t value);
  void count_gaps(size_t count);
  JsonKey& add_key(JsonKey* parent);
  JsonKey& child_of(JsonKey& parent, const std::string& name);
  JsonKey& entry_of(JsonKey& list);

  JsonOptions options_;
  std::vector<std::pair<JsonPath, uint32_t>> known_;
  bool may_halve_ = false;
  // The first is the records' own. Later blocks use them again, so that their buffers go on.
  std::deque<JsonKey> keys_;
  size_t used_keys_ = 0, unwanted_keys_ = 0, appearances_ = 0;
  size_t line_ = 0, gaps_ = 0;
  std::vector<Saved> saved_;  // the keys of this line, as they were before it
  std::vector<size_t> blank_lines_;
  Buffer scratch_;
};

}  // namespace feedline
