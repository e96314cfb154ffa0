// For each field, a map from its values to positive numbers: their counts, or their ids.
#pragma once

#include <bit>
#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "features/tokens.h"
#include "random.h"

namespace feedline {

template <class Tokens>
class Dictionary {
 public:
  using Key = typename Tokens::Key;
  struct Slot {
    Key key;
    int64_t number;  // 0 in a free slot
  };

  // Each field is cut into parts that are locked apart, so that threads seldom meet.
  explicit Dictionary(size_t fields)
      : fields_(fields), cuts_(1 + 15 / std::max<size_t>(fields, 1)), parts_(fields * cuts_) {
    expect_sizes(fields > 0);
  }

  Dictionary(const Dictionary&) = delete;

  // Threads may call this and `add` side by side.
  void count(const Tokens& tokens) {
    expect_sizes(tokens.size() % fields_ == 0);
    const size_t block = fields_ * std::max<size_t>(256, 65000 / fields_);
    std::vector<std::vector<Key>> sorted(parts_.size());
    for (size_t first = 0; first < tokens.size(); first += block) {
      const size_t rows = std::min(block, tokens.size() - first) / fields_;
      for (size_t field = 0; field < fields_ && cuts_ == 1; ++field) sorted[field].resize(rows);
      for (size_t row = 0, i = first; row < rows; ++row) {
        for (size_t field = 0, fields = fields_; field < fields; ++field, ++i) {
          if (cuts_ == 1)
            sorted[field][row] = tokens[i];
          else
            sorted[part_of(field, hash_of(tokens[i]))].push_back(tokens[i]);
        }
      }
      for (const bool wait : {false, true}) {
        for (size_t number = 0; number < parts_.size(); ++number) {
          std::unique_lock lock(parts_[number].mutex, std::defer_lock);
          if (sorted[number].empty()) continue;
          if (wait) lock.lock();
          if (wait || lock.try_lock()) parts_[number].count(sorted[number]);
        }
      }
    }
  }

  void add(size_t field, const Tokens& tokens, std::span<const int64_t> numbers) {
    expect_sizes(field < fields_ && numbers.size() == tokens.size() &&
                 std::ranges::all_of(numbers, [](int64_t number) { return number > 0; }));
    std::vector<std::unique_lock<std::mutex>> locks;
    for (Part& part : parts_of(field)) {
      locks.emplace_back(part.mutex);
      if (!part.used) part.reserve(tokens.size() / cuts_);
    }
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (i + kAhead < tokens.size()) {
        const uint64_t hash = hash_of(tokens[i + kAhead]);
        parts_[part_of(field, hash)].fetch(hash);
      }
      parts_[part_of(field, hash_of(tokens[i]))].add(tokens[i], numbers[i]);
    }
  }

  // Adds the number of each of `tokens` to `numbers`, and hides it from `ranked` and `totals`.
  // Takes no lock: no other thread may use this field meanwhile.
  void withdraw(size_t field, const Tokens& tokens, std::span<int64_t> numbers) {
    expect_sizes(field < fields_ && numbers.size() == tokens.size());
    for (size_t i = 0; i < tokens.size(); ++i) {
      const uint64_t hash = hash_of(tokens[i]);
      Part& part = parts_[part_of(field, hash)];
      Slot& slot = part.slots[part.probe(tokens[i], hash & part.mask)];
      if (slot.number <= 0) continue;
      numbers[i] += slot.number;
      slot.number = -1;
    }
  }

  // The sums of the numbers of a field: that of its missing value, and that of all others.
  std::pair<int64_t, int64_t> totals(size_t field, bool is_signed) {
    expect_sizes(field < fields_);
    int64_t missing = 0, others = 0;
    for (Part& part : parts_of(field)) {
      const std::lock_guard lock(part.mutex);
      for (const Slot& slot : part.slots)
        (is_missing(slot.key, is_signed) ? missing : others) += std::max<int64_t>(slot.number, 0);
    }
    return {missing, others};
  }

  // Takes no lock: nothing may be added meanwhile.
  template <class Keys, class Id>
  void find(const Keys& tokens, uint32_t unknown, std::span<Id> out) const {
    expect_sizes(out.size() == tokens.size());
    constexpr size_t kBlock = 64;
    for (size_t first = 0, field = 0; first < out.size(); first += kBlock) {
      const size_t count = std::min(kBlock, out.size() - first);
      std::pair<const Part*, size_t> homes[kBlock];
      for (size_t i = 0; i < count; ++i) {
        const uint64_t hash = hash_of(tokens[first + i]);
        const Part& part = parts_[part_of(field, hash)];
        homes[i] = {&part, part.fetch(hash)};
        if (++field == fields_) field = 0;
      }
      for (size_t i = 0; i < count; ++i) {
        const auto [part, home] = homes[i];
        const int64_t number = part->slots[part->probe(tokens[first + i], home)].number;
        out[first + i] = number ? number : unknown;
      }
    }
  }

  // The values that are not missing and whose number is at least `least`, by falling number and
  // then by rising value.
  std::vector<Slot> ranked(size_t field, int64_t least, bool is_signed) {
    expect_sizes(field < fields_ && least > 0);
    std::vector<Slot> found;
    for (Part& part : parts_of(field)) {
      const std::lock_guard lock(part.mutex);
      for (const Slot& slot : part.slots)
        if (slot.number >= least && !is_missing(slot.key, is_signed)) found.push_back(slot);
    }
    std::ranges::sort(found, [=](const Slot& a, const Slot& b) {
      if (a.number != b.number) return a.number > b.number;
      if constexpr (!kText)
        if (!is_signed) return uint64_t(a.key) < uint64_t(b.key);
      return a.key < b.key;
    });
    return found;
  }

 private:
  static constexpr bool kText = std::is_same_v<Key, std::string_view>;
  // How many keys ahead a slot is fetched from memory.
  static constexpr size_t kAhead = 32;

  static uint64_t hash_of(Key key) {
    const uint128 product = uint128(std::hash<Key>()(key) ^ 0x2545f4914f6cdd1d) * kGoldenGamma;
    return uint64_t(product) ^ uint64_t(product >> 64);
  }

  size_t part_of(size_t field, uint64_t hash) const {
    return field * cuts_ + scale_to(hash, cuts_);
  }

  // Open addressing with linear probing, at most half full.
  struct Part {
    std::vector<Slot> slots = std::vector<Slot>(256);
    size_t mask = 255, used = 0;
    std::deque<std::string> texts;
    std::mutex mutex;

    size_t fetch(uint64_t hash) const {
      __builtin_prefetch(&slots[hash & mask]);
      return hash & mask;
    }

    size_t probe(Key key, size_t at) const {
      while (slots[at].key != key && slots[at].number) at = (at + 1) & mask;
      return at;
    }

    void add(Key key, int64_t amount) {
      Slot& slot = slots[probe(key, hash_of(key) & mask)];
      if (slot.number) [[likely]]
        slot.number += amount;
      else
        insert(slot, key, amount);
    }

    [[gnu::noinline]] void insert(Slot& slot, Key key, int64_t amount) {
      if constexpr (kText) key = texts.emplace_back(key);
      slot = {key, amount};
      ++used;
      reserve(0);
    }

    void reserve(size_t more) {
      if (2 * (used + more) <= mask) return;
      std::vector<Slot> old(std::bit_ceil(2 * (used + more) + 1));
      old.swap(slots);
      mask = slots.size() - 1;
      for (const Slot& kept : old)
        if (kept.number) slots[probe(kept.key, hash_of(kept.key) & mask)] = kept;
    }

    void count(std::vector<Key>& keys) {
      const size_t ahead = mask > 1024 ? kAhead : keys.size();
      for (size_t i = 0; i < keys.size(); ++i) {
        if (i + ahead < keys.size()) fetch(hash_of(keys[i + ahead]));
        add(keys[i], 1);
      }
      keys.clear();
    }
  };

  std::span<Part> parts_of(size_t field) { return {&parts_[field * cuts_], cuts_}; }

  size_t fields_, cuts_;
  std::vector<Part> parts_;
};

}  // namespace feedline
