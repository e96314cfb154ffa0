// One key of a block's JSON records, with the values that it has there.
#pragma once

#include <limits>
#include <string>
#include <unordered_map>

#include "scan/buffer.h"
#include "scan/numbers.h"

namespace feedline {

// What a key's values have been, as bits. Nulls have none.
enum JsonKind : uint32_t {
  kJsonBoolean = 1,
  kJsonNumber = 2,
  kJsonText = 4,
  kJsonList = 8,
  kJsonObject = 16,
  // These say more of numbers.
  kJsonReal = 32,
  kJsonNegative = 64,
  kJsonInexact = 128,   // an integer beyond 2^53, which a real may not hold
  kJsonUnsigned = 256,  // an integer beyond int64
};
inline constexpr uint32_t kJsonFamilies = kJsonReal - 1;

// Whether one column can hold values of all these kinds.
inline bool kinds_fit(uint32_t kinds) {
  const auto both = [&](uint32_t bits) { return (kinds & bits) == bits; };
  return std::popcount(kinds & kJsonFamilies) < 2 && !both(kJsonReal | kJsonInexact) &&
         !both(kJsonNegative | kJsonUnsigned);
}

// A key of an object, or the entries of a list.
//
// A key has a slot in each record or, within a list, in each entry. Slots without a value are
// filled only when a later one gets a value, so a key costs nothing in the records that lack it.
struct JsonKey {
  static constexpr size_t kNever = SIZE_MAX;

  // All that a bad line can change, apart from the buffers' sizes.
  struct State {
    uint32_t kinds = 0;
    size_t order = kNever;      // among the block's keys, by first appearance
    size_t last_slot = kNever;  // in which it stood, if only with a null
    size_t filled = 0;          // slots in the buffers
    size_t count = 0;           // values other than null
    size_t entries = 0;         // of all its lists
    // Numbers and booleans are integers before this slot, and from there on reals.
    size_t first_real = kNever;
  };

  bool is_present() const { return state.order != kNever; }

  // Whether the text at `at` spells this key and its colon as its first appearance did.
  [[gnu::always_inline]] bool stands_at(const char* at) const {
    const char* own = spelling.data();
    size_t left = spelled_bytes;
    // A line end differs from the spelling, so this reads no further than a word beyond it.
    for (; left > 8; left -= 8, at += 8, own += 8) {
      if (load_word(at) != load_word(own)) return false;
    }
    return (load_word(at) ^ load_word(own)) << (64 - 8 * left) == 0;
  }

  void spell(std::string_view text) {
    spelled_bytes = text.size();
    spelling.assign(text).append(8, '\0');
  }

  template <class T>
  static void push(Buffer& buffer, T value) {
    std::memcpy(buffer.room(sizeof value), &value, sizeof value);
    buffer.advance(sizeof value);
  }

  // Gives the slots before `slot` that have no value NaN, empty text or an empty list.
  void fill_up_to(size_t slot) {
    const bool has_ends = state.kinds & (kJsonText | kJsonList);
    if (has_ends && !ends.size()) push<int64_t>(ends, 0);
    if (!has_ends && state.filled < slot)
      state.first_real = std::min(state.first_real, state.filled);
    for (; state.filled < slot; ++state.filled) {
      if (has_ends) {
        push<int64_t>(ends, state.kinds & kJsonText ? values.size() : state.entries);
      } else {
        push(values, std::numeric_limits<double>::quiet_NaN());
      }
    }
  }

  bool has_reals() const { return state.first_real != kNever; }

  // Makes reals of the integers that came before the first real or gap.
  void convert_integers() {
    for (std::byte* at = values.data(); at < values.data() + 8 * state.first_real; at += 8) {
      int64_t whole;
      std::memcpy(&whole, at, 8);
      const double real = static_cast<double>(whole);
      std::memcpy(at, &real, 8);
    }
  }

  State state;
  bool wanted = true;
  size_t spelled_bytes = 0;
  std::string spelling;
  // Records mostly list their keys in one order, so these guess the next key.
  JsonKey* first_child = nullptr;
  JsonKey* next = nullptr;
  JsonKey* entry = nullptr;  // the entries of its lists
  Buffer values;             // eight bytes a slot, or the bytes of all texts
  Buffer ends;               // 0, and then where each slot's text or list ends
  size_t saved_in_line = kNever;

  JsonKey* parent = nullptr;
  std::string name;
  std::unordered_map<std::string, JsonKey*> children;
};

}  // namespace feedline
