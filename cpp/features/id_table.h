// A vocabulary's ids: for each field, a hash index into its values, which it does not copy.
#pragma once

#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "features/tokens.h"

namespace feedline {

inline constexpr uint32_t kMissingId = 1, kUnknownId = 2, kFirstId = 3;

template <class Tokens>
class IdTable {
 public:
  using Key = typename Tokens::Key;

  // `values` has each field's distinct values in the order of their ids, from its place in
  // `starts`.
  IdTable(const Tokens& values, std::span<const int64_t> starts, bool is_signed)
      : values_(values), is_signed_(is_signed) {
    expect_sizes(starts.size() > 1 && starts[0] == 0 && std::ranges::is_sorted(starts) &&
                 size_t(starts.back()) == values.size());
    size_t slots = 0;
    for (size_t i = 0; i + 1 < starts.size(); ++i) {
      const size_t count = starts[i + 1] - starts[i];
      expect_sizes(count <= (uint64_t(1) << 32) - kFirstId);
      fields_.push_back({size_t(starts[i]), count, slots, std::bit_ceil(3 * count + 1) - 1});
      slots += fields_.back().mask + 1;
    }
    // Unlike a vector, this leaves it to the threads that fill the pages to touch them.
    slots_ = std::make_unique_for_overwrite<uint32_t[]>(slots);
    fillings_ = std::make_unique<Filling[]>(fields_.size());
  }

  // The index is built by the first calls that need it. Threads that come together share the work.
  void build() const {
    if (built_.load(std::memory_order_acquire)) return;
    for (const bool wait : {false, true}) {
      for (size_t field = 0; field < fields_.size(); ++field) {
        std::unique_lock lock(fillings_[field].mutex, std::defer_lock);
        if (wait) lock.lock();
        if (!wait && !lock.try_lock()) continue;
        if (std::exchange(fillings_[field].done, true)) continue;
        std::fill_n(&slots_[fields_[field].first_slot], fields_[field].mask + 1, 0);
        fill(fields_[field], 0);
      }
    }
    built_.store(true, std::memory_order_release);
  }

  // Saves `build` most of its work after an update. Each field's values must start with those of
  // `earlier`, and no other thread may have this table yet.
  void start_from(const IdTable& earlier) {
    expect_sizes(earlier.fields_.size() == fields_.size());
    earlier.build();
    for (size_t number = 0; number < fields_.size(); ++number) {
      const Field &field = fields_[number], &old = earlier.fields_[number];
      expect_sizes(old.count <= field.count);
      if (old.mask != field.mask || std::exchange(fillings_[number].done, true)) continue;
      std::copy_n(&earlier.slots_[old.first_slot], old.mask + 1, &slots_[field.first_slot]);
      fill(field, old.count);
    }
  }

  size_t size(size_t field) const { return fields_.at(field).count; }

  void fetch(size_t field, Key key) const {
    __builtin_prefetch(&slots_[fields_[field].first_slot + (hash_of(key) & fields_[field].mask)]);
  }

  // Call `build` first.
  uint32_t id_of(size_t field, Key key) const { return probe(fields_[field], key, hash_of(key)); }

  template <class Keys, class Id>
  void find(const Keys& keys, std::span<Id> out) const {
    const size_t stride = fields_.size();
    expect_sizes(out.size() == keys.size() && out.size() % stride == 0);
    build();
    for (size_t first = 0; first < out.size(); first += kBlock * stride) {
      const size_t stop = std::min(first + kBlock * stride, out.size());
      for (size_t field = 0; field < stride; ++field)
        find_in(fields_[field], keys, first + field, stop, out);
    }
  }

 private:
  // So many rows stay in the cache while their fields take turns.
  static constexpr size_t kBlock = 256;

  struct Field {
    size_t first_value, count, first_slot, mask;
  };

  struct Filling {
    std::mutex mutex;
    bool done = false;
  };

  // Linear probing. A slot holds 1 + a value's place in its field, or 0. Frequent values come
  // first, and so get the slot at which their search starts.
  void fill(const Field field, size_t first) const {
    uint32_t* slots = &slots_[field.first_slot];
    for (; first < field.count; first += kBlock) {
      const size_t count = std::min(kBlock, field.count - first);
      size_t homes[kBlock];
      for (size_t i = 0; i < count; ++i) {
        homes[i] = hash_of(values_[field.first_value + first + i]) & field.mask;
        __builtin_prefetch(slots + homes[i], 1);
      }
      for (size_t i = 0; i < count; ++i) {
        size_t at = homes[i];
        while (slots[at]) at = (at + 1) & field.mask;
        slots[at] = first + i + 1;
      }
    }
  }

  uint32_t probe(const Field& field, Key key, uint64_t hash) const {
    if (is_missing(key, is_signed_)) return kMissingId;
    for (;; ++hash) {
      const uint32_t slot = slots_[field.first_slot + (hash & field.mask)];
      if (!slot) return kUnknownId;
      if (values_[field.first_value + slot - 1] == key) return slot - 1 + kFirstId;
    }
  }

  // Each loop fetches what the next one reads, so that many loads from memory overlap.
  template <class Keys, class Id>
  void find_in(const Field field, const Keys& keys, size_t first, size_t stop,
               std::span<Id> out) const {
    const uint32_t* slots = &slots_[field.first_slot];
    const size_t stride = fields_.size();
    Key own[kBlock];
    uint64_t hashes[kBlock];
    size_t count = 0;
    for (size_t i = first; i < stop; i += stride, ++count) {
      hashes[count] = hash_of(own[count] = keys[i]);
      __builtin_prefetch(slots + (hashes[count] & field.mask));
    }
    uint32_t places[kBlock];
    for (size_t i = 0; i < count && field.count; ++i) {
      const uint32_t slot = slots[hashes[i] & field.mask];
      places[i] = slot - (slot > 0);
      values_.fetch(field.first_value + places[i]);
    }
    for (size_t start = 0; start < count; start += 64) {
      const size_t width = std::min<size_t>(64, count - start);
      uint64_t open = ~uint64_t(0) >> (64 - width);
      // Most numbers are in their first slot, which takes no branch to find out.
      if constexpr (std::is_same_v<Tokens, Numbers>) {
        const int64_t* values = values_.values.data() + field.first_value;
        const bool is_signed = is_signed_;
        for (size_t bit = 0, i = start; bit < width && field.count; ++bit, ++i) {
          const uint32_t place = places[i], missing = is_signed & (own[i] == -1);
          open ^= uint64_t((values[place] == own[i]) | missing) << bit;
          out[first + i * stride] = ((place + kFirstId) & (missing - 1)) | missing * kMissingId;
        }
      }
      for (; open; open &= open - 1) {
        const size_t i = start + std::countr_zero(open);
        out[first + i * stride] = probe(field, own[i], hashes[i]);
      }
    }
  }

  Tokens values_;
  bool is_signed_;
  std::vector<Field> fields_;
  std::unique_ptr<uint32_t[]> slots_;
  std::unique_ptr<Filling[]> fillings_;
  mutable std::atomic<bool> built_ = false;
};

}  // namespace feedline
