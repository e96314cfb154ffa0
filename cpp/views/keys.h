// Numbers for keys, from 0 in order of first appearance.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace feedline {

// A hash table from keys to their numbers. The owner keeps the keys and says which are equal.
class KeySlots {
 public:
  struct Slot {
    uint64_t hash = 0;
    uint32_t held = 0;  // the key's number plus 1, or 0 in a free slot
  };

  // The place of the key with this hash for which `same(number)` holds, or a free one.
  template <class Same>
  size_t place(uint64_t hash, Same same) const {
    size_t at = hash & (slots_.size() - 1);
    while (slots_[at].held && !(slots_[at].hash == hash && same(slots_[at].held - 1))) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return at;
  }
  uint32_t held(size_t place) const { return slots_[place].held; }
  void prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[hash & (slots_.size() - 1)]); }
  void fill(size_t place, Slot slot);

 private:
  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t used_ = 0;
};

// In both classes, `find` gives -1 for an absent key and returns how many there were. It is
// thread-safe once the last `add` has returned.
class WholeKeys {
 public:
  // Keys from 0 to below `small` are looked up in a plain array, and need no hashing.
  explicit WholeKeys(uint64_t small) : small_(small) {}

  void add(std::span<const int64_t> keys, std::span<uint32_t> numbers);
  size_t find(std::span<const int64_t> keys, std::span<int64_t> numbers) const;
  uint32_t count() const { return count_; }

 private:
  uint64_t small_;
  std::vector<uint32_t> held_;
  KeySlots slots_;
  uint32_t count_ = 0;
};

struct TextColumn {
  std::span<const uint8_t> bytes;
  std::span<const int64_t> offsets;

  std::string_view at(size_t row) const;
};

class TextKeys {
 public:
  void add(TextColumn keys, std::span<uint32_t> numbers);
  size_t find(TextColumn keys, std::span<int64_t> numbers) const;
  uint32_t count() const { return ends_.size() - 1; }

 private:
  std::string_view key_of(uint32_t number) const;
  size_t place(std::string_view key, uint64_t hash) const;
  // Calls `report(row, hash, held)` for each row in turn. `held` is as in a slot.
  template <class Report>
  void look_up(TextColumn keys, Report report) const;

  std::string bytes_;
  std::vector<size_t> ends_{0};
  KeySlots slots_;
};

}  // namespace feedline
