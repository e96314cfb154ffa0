#include "scan/json.h"

#include <algorithm>

#include "scan/json_text.h"

namespace feedline {
namespace {

// So many unwanted keys are remembered, to guess the keys that follow them.
constexpr size_t kMostUnwantedKeys = 1000;
// The slots without a value in a block that cannot be halved.
constexpr size_t kMostGaps = 32 << 20;
constexpr const char* kRemedy = " Mend the line, or name the other columns in columns=.";

// The names that lead to `key`, with dots between them.
std::string name_of(const JsonKey& key) {
  std::string name;
  for (const auto& step : JsonScanner::path_of(key)) {
    if (step) name.append(".").append(*step);
  }
  return name.erase(0, 1);
}

std::string in_words(uint32_t kinds) {
  constexpr const char* kWords[] = {"true or false", "a number", "text", "a list", "an object"};
  return kWords[std::countr_zero(kinds)];
}

[[noreturn]] void fail_kind(const JsonKey& key, uint32_t kinds, const char* at) {
  const uint32_t had = key.state.kinds;
  std::string found = in_words(kinds), before = in_words(had);
  if (found == before) {
    found = quoted({at, skip_value(at)});
    before = kinds & kJsonReal     ? "an integer too large for a real to hold"
             : had & kJsonReal     ? "reals, for which that is too large,"
             : had & kJsonUnsigned ? "an integer beyond int64"
                                   : "a negative integer, so that uint64 cannot hold it,";
  }
  throw BadLine{"found " + found + " in " + quoted(name_of(key)) + ", which had " + before +
                " before." + kRemedy};
}

// The caller, which can decode the line, names the encoding.
[[noreturn]] void fail_text(const std::string& name, TextFault fault) {
  if (fault == TextFault::kNotUtf8) throw BadLine{quoted(name) + " has bytes that are no text"};
  throw BadLine{quoted(name) + " has half of a surrogate pair, such as a cut emoji." + kRemedy};
}

// Up to 30 bytes from `at` on, in whole characters.
std::string excerpt(const char* at, const char* end) {
  if (at >= end) return "the line's end";
  const auto is_inner = [](char c) { return (c & 0xc0) == 0x80; };
  const char* last = std::min(at + 30, end);
  for (int more = 0; more < 3 && is_inner(*last); ++more) ++last;
  return std::string("'").append(at, last).append("'");
}

}  // namespace

JsonPath JsonScanner::path_of(const JsonKey& key) {
  if (!key.parent) return {};
  JsonPath path = path_of(*key.parent);
  path.push_back(key.parent->entry == &key ? std::nullopt : std::optional(key.name));
  return path;
}

std::vector<JsonKey*> JsonScanner::found() {
  std::vector<JsonKey*> present;
  for (size_t i = 0; i < used_keys_; ++i) {
    if (keys_[i].is_present()) present.push_back(&keys_[i]);
  }
  std::ranges::sort(present, {}, [](const JsonKey* key) { return key->state.order; });
  return present;
}

JsonKey& JsonScanner::add_key(JsonKey* parent) {
  if (used_keys_ == kMostJsonKeys + known_.size()) throw BadLine{kTooManyJsonKeys, true};
  if (used_keys_ == keys_.size()) keys_.emplace_back();
  JsonKey& key = keys_[used_keys_++];
  Buffer values = std::move(key.values), ends = std::move(key.ends);
  key = {};
  key.parent = parent, key.values = std::move(values), key.ends = std::move(ends);
  for (Buffer* buffer : {&key.values, &key.ends}) {
    buffer->shrink_to(0);
    if (!options_.kept_whole) buffer->keep_blocks_apart();
  }
  return key;
}

JsonKey& JsonScanner::child_of(JsonKey& parent, const std::string& name) {
  if (const auto found = parent.children.find(name); found != parent.children.end()) {
    return *found->second;
  }
  JsonKey& child = add_key(&parent);
  child.name = name;
  return *(parent.children[name] = &child);
}

JsonKey& JsonScanner::entry_of(JsonKey& list) {
  return *(list.entry ? list.entry : list.entry = &add_key(&list));
}

void JsonScanner::start_block() {
  used_keys_ = unwanted_keys_ = appearances_ = line_ = gaps_ = 0;
  blank_lines_.clear();
  saved_.clear();
  JsonKey& record = add_key(nullptr);
  record.state.kinds = kJsonObject, record.state.order = appearances_++;
  for (const auto& [path, kinds] : known_) {
    JsonKey* key = &record;
    for (const auto& step : path) key = step ? &child_of(*key, *step) : &entry_of(*key);
    key->state.kinds = kinds;
  }
}

// Notes that `key` stands in `slot`. Call it before anything about the key changes.
[[gnu::always_inline]] inline void JsonScanner::visit(JsonKey& key, size_t slot) {
  if (options_.skip_errors && key.saved_in_line != line_) {
    key.saved_in_line = line_;
    saved_.push_back({&key, key.state, key.values.size(), key.ends.size()});
  }
  if (!key.is_present()) [[unlikely]] {
    key.state.order = appearances_++;
  }
  key.state.last_slot = slot;
}

void JsonScanner::count_gaps(size_t count) {
  gaps_ += count;
  if (may_halve_ && gaps_ > kMostCellsABlock) throw BlockTooWide();
  if (gaps_ > kMostGaps) {
    throw BadLine{
        "the objects here lack more than 32 million values, as each has other keys. "
        "Name those that you need in columns=.",
        true};
  }
}

// Checks the kinds of the value at `at`, and readies the key's buffers for it.
[[gnu::always_inline]] inline void JsonScanner::start_value(JsonKey& key, size_t slot,
                                                            uint32_t kinds, const char* at) {
  JsonKey::State& state = key.state;
  if (kinds & ~state.kinds) [[unlikely]] {
    if (!kinds_fit(kinds | state.kinds)) fail_kind(key, kinds, at);
    state.kinds |= kinds;
  }
  ++state.count;
  if (kinds == kJsonObject || !options_.keep_values) return;
  if (state.filled != slot || slot == 0) [[unlikely]] {
    count_gaps(slot - state.filled);
    key.fill_up_to(slot);
  }
  ++state.filled;
}

[[gnu::always_inline]] inline void JsonScanner::push_integer(JsonKey& key, int64_t value) {
  if (!options_.keep_values) return;
  key.has_reals() ? key.push(key.values, static_cast<double>(value)) : key.push(key.values, value);
}

[[gnu::always_inline]] inline const char* JsonScanner::read_number(JsonKey& key, size_t slot,
                                                                   const char* at) {
  const bool negative = *at == '-';
  const char* const digits = at + negative;
  uint64_t size = 0;
  const char* end = *digits == 'I' ? digits : read_whole_part(digits, size);
  if (end == digits || *end == '.' || (*end | 0x20) == 'e') {
    end = end == digits ? skip_word(digits, "Infinity") : skip_fraction(end);
    start_value(key, slot, kJsonNumber | kJsonReal, at);
    double real;
    if (const char* parsed = at; parse_real(parsed, real) != Parsed::kOk) {
      throw BadLine{quoted({at, end}) + " is too large for float64." + kRemedy};
    }
    key.state.first_real = std::min(key.state.first_real, slot);
    if (options_.keep_values) key.push(key.values, real);
    return end;
  }
  uint32_t kinds = kJsonNumber | (negative && size ? kJsonNegative : 0u);
  if (end - digits > 15) [[unlikely]] {
    if (!digits_fit(digits, end) || (negative && size > uint64_t{1} << 63)) {
      throw BadLine{quoted(name_of(key)) +
                    " has an integer of more than 64 bits. Write it in quotes."};
    }
    if (size > uint64_t{1} << 53) kinds |= kJsonInexact;
    if (!negative && size > INT64_MAX) kinds |= kJsonUnsigned;
  }
  start_value(key, slot, kinds, at);
  push_integer(key, static_cast<int64_t>(negative ? 0 - size : size));
  return end;
}

[[gnu::always_inline]] inline const char* JsonScanner::read_text(JsonKey& key, const char* at) {
  TextFault fault = TextFault::kNone;
  if (options_.keep_values) {
    at = read_string(at, key.values, fault);
    key.push<int64_t>(key.ends, key.values.size());
  } else {
    scratch_.shrink_to(0);
    at = read_string(at, scratch_, fault);
  }
  if (fault != TextFault::kNone) fail_text(name_of(key), fault);
  return at;
}

[[gnu::always_inline]] inline const char* JsonScanner::read_value(JsonKey& key, size_t slot,
                                                                  const char* at, size_t level) {
  visit(key, slot);
  switch (*at) {
    case '"':
      start_value(key, slot, kJsonText, at);
      return read_text(key, at);
    case '[':
    case '{':
      if (level >= kMostJsonLevels) {
        throw BadLine{"this record is nested more than 64 levels deep. Flatten it."};
      }
      start_value(key, slot, *at == '[' ? kJsonList : kJsonObject, at);
      return *at == '[' ? read_list(key, at, level + 1) : read_object(key, slot, at, level + 1);
    case 't':
    case 'f': {
      const char* const end = skip_value(at);
      start_value(key, slot, kJsonBoolean, at);
      push_integer(key, *at == 't');
      return end;
    }
    case 'n':
    case 'N':  // Python and pandas write a missing value as NaN, in columns of text too
      return skip_value(at);
    default:
      return read_number(key, slot, at);
  }
}

const char* JsonScanner::read_list(JsonKey& key, const char* at, size_t level) {
  JsonKey& entry = entry_of(key);
  at = skip_blanks(at + 1);
  if (*at == ']') {
    visit(entry, entry.state.last_slot);  // so that lists which are all empty give a column
  } else {
    for (;; at = skip_blanks(at + 1)) {
      at = skip_blanks(read_value(entry, key.state.entries++, at, level));
      if (*at != ',') break;
    }
  }
  if (options_.keep_values) key.push<int64_t>(key.ends, key.state.entries);
  return skip_mark(at, ']', "\",\" or \"]\"");
}

// Reads a key and its colon the slow way. Gives null for an unwanted key that is not remembered.
JsonKey* JsonScanner::read_key(JsonKey& parent, const char*& at) {
  const char* const first = at;
  if (*at != '"') throw NoJson{at, kExpectedKey};
  TextFault fault = TextFault::kNone;
  scratch_.shrink_to(0);
  at = skip_mark(skip_blanks(read_string(at, scratch_, fault)), ':', "\":\"");
  const std::string name(reinterpret_cast<const char*>(scratch_.data()), scratch_.size());
  const auto known = parent.children.find(name);
  JsonKey* key = known == parent.children.end() ? nullptr : known->second;
  if (!key) {
    const bool wanted =
        !options_.wanted ||
        options_.wanted->contains(parent.parent ? name_of(parent) + "." + name : name);
    if (wanted && fault != TextFault::kNone) fail_text(name, fault);
    if (!wanted && ++unwanted_keys_ > kMostUnwantedKeys) return nullptr;
    key = &child_of(parent, name);
    key->wanted = wanted;
  }
  if (!key->spelled_bytes) key->spell({first, at});
  return key;
}

const char* JsonScanner::read_object(JsonKey& parent, size_t slot, const char* at, size_t level) {
  at = skip_blanks(at + 1);
  if (*at == '}') return at + 1;
  for (JsonKey** guess = &parent.first_child;; at = skip_blanks(at + 1)) {
    JsonKey* key = *guess;
    if (key && key->stands_at(at)) [[likely]] {
      at += key->spelled_bytes;
    } else {
      const char* after = at;  // a copy, so that `at` can stay in a register
      *guess = key = read_key(parent, after);
      at = after;
    }
    at = skip_blanks(at);
    if (!key || !key->wanted) {
      at = skip_value(at);
    } else if (key->state.last_slot == slot) {
      throw BadLine{"found the key " + quoted(name_of(*key)) + " twice." + kRemedy};
    } else {
      at = read_value(*key, slot, at, level);
    }
    if (key) guess = &key->next;
    at = skip_blanks(at);
    if (*at != ',') return skip_mark(at, '}', "\",\" or \"}\"");
  }
}

void JsonScanner::read_record(const char* at, const char* end) {
  JsonKey& record = keys_.front();
  try {
    at = skip_blanks(read_object(record, rows(), at, 1));
  } catch (const BadLine&) {
    skip_container(at);  // if the line is no JSON, that is the likely cause
    throw;
  }
  if (at != end) throw NoJson{at, "the line's end"};
  record.state.count = record.state.entries = rows() + 1;
}

bool JsonScanner::scan_line(const char* const first, const char* end) {
  saved_.clear();
  const size_t line = line_++;
  const char* at = skip_blanks(first);
  if (at == end) {
    blank_lines_.push_back(line);
    return false;
  }
  if (*at != '{')
    throw BadLine{"found " + excerpt(at, end) + ". Write one object a line, in braces."};
  try {
    read_record(at, end);
  } catch (const NoJson& bad) {
    const auto characters = std::count_if(first, bad.at, [](char c) { return (c & 0xc0) != 0x80; });
    throw BadLine{std::string("this is no JSON (expected ") + bad.expected + ", found " +
                  excerpt(bad.at, end) + " at character " + std::to_string(characters + 1) +
                  "). Write one whole object a line."};
  }
  return true;
}

std::string JsonScanner::too_long(size_t limit) const {
  return "this line is longer than " + std::to_string(limit >> 20) + " MiB. Split the record.";
}

void JsonScanner::take_back_row() {
  for (const auto& [key, state, value_bytes, end_bytes] : saved_) {
    key->state = state;
    key->values.shrink_to(value_bytes);
    key->ends.shrink_to(end_bytes);
  }
  saved_.clear();
}

void JsonScanner::finish_block() {
  if (!options_.keep_values) return;
  for (JsonKey* key : found()) {
    if (!key->state.count || key->state.kinds & kJsonObject) continue;
    const JsonKey* holder = key->parent;
    while (holder->parent && !(holder->state.kinds & kJsonList)) holder = holder->parent;
    count_gaps(holder->state.entries - key->state.filled);
    key->fill_up_to(holder->state.entries);
    if (key->has_reals()) key->convert_integers();
  }
}

}  // namespace feedline
