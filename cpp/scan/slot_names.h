// The names in `slot:value` tokens.
#pragma once

#include <deque>
#include <unordered_map>

#include "scan/scanner.h"

namespace feedline {

// Strict UTF-8 without control characters, as the name of a column must be.
inline bool is_name(std::string_view text) {
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<uint8_t>(text[i++]);
    const int size = std::countl_one(lead);
    if (lead < ' ' || size == 1 || size > 4) return false;
    uint32_t code = lead & 0x7f >> size;
    for (int more = 1; more < size; ++more, ++i) {
      if (i == text.size() || (text[i] & 0xc0) != 0x80) return false;
      code = code << 6 | (text[i] & 0x3f);
    }
    constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
    if (code < kLeast[size] || code > 0x10ffff || code >> 11 == 0x1b || code == 0xfeff)
      return false;
  }
  return true;
}

// Numbers the slots, and cuts tokens into slot and value.
class SlotNames {
 public:
  static constexpr size_t kUnknown = SIZE_MAX;

  struct Token {
    size_t slot;
    const char* value;
    std::string_view name;
  };

  explicit SlotNames(bool value_first) : value_first_(value_first) {}

  size_t size() const { return names_.size(); }
  const std::string& operator[](size_t slot) const { return names_[slot]; }

  size_t add(std::string_view name) {
    numbers_.emplace(names_.emplace_back(name), hints_.size());
    Hint& hint = hints_.emplace_back();
    if (name.size() < sizeof hint.words && !value_first_) {
      std::memcpy(hint.words, (names_.back() + ':').data(), hint.size = name.size() + 1);
      std::memset(hint.masks, 0xff, hint.size);
    }
    return hints_.size() - 1;
  }

  void shrink_to(size_t count) {
    for (; names_.size() > count; names_.pop_back()) numbers_.erase(names_.back());
    hints_.resize(count);
    last_ = kUnknown;
  }

  // Most tokens name the last token's slot, or the one that followed it before.
  [[gnu::always_inline]] Token cut(const char* at) {
    if (last_ != kUnknown) {
      if (const size_t next = hints_[last_].next; !hints_[last_].matches(at)) {
        if (next >= hints_.size() || !hints_[next].matches(at)) return look_up(at);
        last_ = next;
      }
      return {last_, at + hints_[last_].size, {at, hints_[last_].size - 1}};
    }
    return look_up(at);
  }

  // Where the token ends, if its value ends at `at`; else null.
  const char* end_of(const Token& token, const char* at) const {
    if (value_first_) return *at == ':' ? token.name.data() + token.name.size() : nullptr;
    return ends_token(*at) ? at : nullptr;
  }

  // For a message. A token of the wrong shape fails here, whether or not a hint had matched it.
  std::string_view value_of(const Token& token) const {
    return split(value_first_ ? token.value : token.name.data()).second;
  }

 private:
  struct Hint {
    uint64_t words[3] = {}, masks[3] = {};  // the name and its colon
    size_t size = 0;
    size_t next = kUnknown;

    bool matches(const char* at) const {
      uint64_t differences = size == 0;
      for (int i = 0; i < 3; ++i) differences |= (load_word(at + 8 * i) & masks[i]) ^ words[i];
      return differences == 0;
    }
  };

  // Into name and value.
  std::pair<std::string_view, std::string_view> split(const char* at) const {
    const std::string_view token = token_at(at);
    const size_t colon = token.find(':');
    if (colon == 0 || colon >= token.size() - 1 || token.find(':', colon + 1) != token.npos) {
      fail_expected(value_first_ ? "value:slot" : "slot:value", token);
    }
    const std::string_view left = token.substr(0, colon), right = token.substr(colon + 1);
    return value_first_ ? std::pair(right, left) : std::pair(left, right);
  }

  Token look_up(const char* at) {
    const auto [name, value] = split(at);
    const auto found = numbers_.find(name);
    const size_t slot = found == numbers_.end() ? kUnknown : found->second;
    // Else a listed slot would be passed over for a stray BOM, or for another encoding.
    if (slot == kUnknown && !is_name(name)) fail_expected("a slot's name", name);
    if (slot != kUnknown) {
      if (last_ != kUnknown) hints_[last_].next = slot;
      last_ = slot;
    }
    return {slot, value.data(), name};
  }

  bool value_first_;
  std::deque<std::string> names_;
  std::unordered_map<std::string_view, size_t> numbers_;
  std::vector<Hint> hints_;
  size_t last_ = kUnknown;
};

}  // namespace feedline
