// For each field, a map from its values to their counts.
#pragma once

#include <bit>
#include <deque>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "features/id_table.h"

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
    const size_t block = fields_ * std::max<size_t>(256, 130000 / fields_);
    std::vector<std::vector<Key>> sorted(parts_.size());
    for (size_t first = 0; first < tokens.size(); first += block) {
      const size_t rows = std::min(block, tokens.size() - first) / fields_;
      for (size_t row = 0, i = first; row < rows && cuts_ > 1; ++row)
        for (size_t field = 0, fields = fields_; field < fields; ++field, ++i)
          sorted[part_of(field, hash_of(tokens[i]))].push_back(tokens[i]);
      std::vector<bool> done(parts_.size());
      for (const bool wait : {false, true}) {
        for (size_t number = 0; number < parts_.size(); ++number) {
          std::unique_lock lock(parts_[number].mutex, std::defer_lock);
          if (done[number]) continue;
          if (wait) lock.lock();
          if (!wait && !lock.try_lock()) continue;
          if (cuts_ > 1)
            parts_[number].count(sorted[number], 0, sorted[number].size(), 1);
          else
            parts_[number].count(tokens, first + number, first + rows * fields_, fields_);
          sorted[number].clear();
          done[number] = true;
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

  // Adds the number of each value that has an id in `known` to `numbers`, which are in the order
  // of those ids, and hides it from `ranked` and `totals`.
  void withdraw(size_t field, const IdTable<Tokens>& known, std::span<int64_t> numbers) {
    expect_sizes(field < fields_ && numbers.size() == known.size(field));
    if (numbers.empty()) return;
    known.build();
    for (Part& part : parts_of(field)) {
      const std::lock_guard lock(part.mutex);
      constexpr size_t kBlock = 256;  // the slots are a whole number of these
      for (size_t first = 0; first < part.slots.size(); first += kBlock) {
        Slot* used[kBlock];
        size_t count = 0;
        for (size_t i = first; i < first + kBlock; ++i) {
          used[count] = &part.slots[i];
          count += part.slots[i].number > 0;
        }
        for (size_t i = 0; i < count; ++i) known.fetch(field, used[i]->key);
        for (size_t i = 0; i < count; ++i) {
          const uint32_t id = known.id_of(field, used[i]->key);
          if (id >= kFirstId) numbers[id - kFirstId] += std::exchange(used[i]->number, -1);
        }
      }
    }
  }

  // The sums of the numbers of a field: that of its missing value, and that of all others.
  std::pair<int64_t, int64_t> totals(size_t field, bool is_signed) {
    expect_sizes(field < fields_);
    int64_t missing = 0, all = 0;
    for (Part& part : parts_of(field)) {
      const std::lock_guard lock(part.mutex);
      for (const Slot& slot : part.slots) {
        const int64_t number = std::max<int64_t>(slot.number, 0);
        missing += number * is_missing(slot.key, is_signed);
        all += number;
      }
    }
    return {missing, all - missing};
  }

  // How many distinct values all fields have. Takes no lock: nothing may be added meanwhile.
  size_t size() const {
    size_t used = 0;
    for (const Part& part : parts_) used += part.used;
    return used;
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

  size_t part_of(size_t field, uint64_t hash) const {
    return field * cuts_ + scale_to(hash, cuts_);
  }

  // Open addressing with linear probing, at most half full.
  struct Part {
    std::vector<Slot> slots = std::vector<Slot>(256);
    size_t mask = 255, used = 0;
    std::deque<std::string> texts;
    std::mutex mutex;

    void fetch(uint64_t hash) const { __builtin_prefetch(&slots[hash & mask]); }

    size_t probe(Key key, size_t at) const {
      while (slots[at].key != key && slots[at].number) at = (at + 1) & mask;
      return at;
    }

    // The more frequent of two values gets the slot at which both searches start.
    void add(Key key, int64_t amount) {
      const size_t home = hash_of(key) & mask;
      Slot& slot = slots[probe(key, home)];
      if (!slot.number) return insert(slot, key, amount);
      slot.number += amount;
      if (slot.number > slots[home].number) std::swap(slot, slots[home]);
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

    // Counts every `stride`-th of `keys` from `first` to `stop`.
    template <class Keys>
    void count(const Keys& keys, size_t first, size_t stop, size_t stride) {
      constexpr size_t kBlock = 64;
      Key own[kBlock];
      size_t homes[kBlock];
      while (first < stop) {
        Slot* const table = slots.data();
        size_t width = 0;
        for (const size_t bits = mask; width < kBlock && first < stop; ++width, first += stride) {
          homes[width] = hash_of(own[width] = keys[first]) & bits;
          __builtin_prefetch(table + homes[width], 1);
        }
        uint64_t open = ~uint64_t(0) >> (64 - width);
        // Most numbers are in their first slot, which takes no branch to find out.
        for (size_t i = 0; i < width && !kText; ++i) {
          Slot& slot = table[homes[i]];
          const bool found = (slot.key == own[i]) & (slot.number > 0);
          slot.number += found;
          open ^= uint64_t(found) << i;
        }
        for (; open; open &= open - 1) add(own[std::countr_zero(open)], 1);
      }
    }
  };

  std::span<Part> parts_of(size_t field) { return {&parts_[field * cuts_], cuts_}; }

  size_t fields_, cuts_;
  std::vector<Part> parts_;
};

}  // namespace feedline
