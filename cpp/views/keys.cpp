#include "views/keys.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace feedline {
namespace {

constexpr size_t kKeysAhead = 16;
constexpr size_t kTextsAtOnce = 64;

// One to one, so equal hashes mean equal keys.
uint64_t scrambled(uint64_t key) {
  key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
  key = (key ^ key >> 29) * 0xbf58476d1ce4e5b9;
  return key ^ key >> 32;
}

uint64_t hash_of(std::string_view text) {
  uint64_t hash = text.size(), word = 0;
  if (text.size() < sizeof word) {
    for (const uint8_t byte : text) hash = hash << 8 | byte;
    return scrambled(hash);
  }
  // The last word overlaps the one before, so that no loop over bytes is left.
  for (size_t at = 0; at < text.size(); at += sizeof word) {
    std::memcpy(&word, text.data() + std::min(at, text.size() - sizeof word), sizeof word);
    hash = scrambled(hash) ^ word;
  }
  return scrambled(hash);
}

constexpr auto kAlways = [](uint32_t) { return true; };

void require_one_each(size_t keys, size_t numbers) {
  if (keys != numbers) throw std::invalid_argument("one number a key is needed");
}

}  // namespace

void KeySlots::fill(size_t at, Slot slot) {
  slots_[at] = slot;
  if (2 * ++used_ <= slots_.size()) return;
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (old.held) slots_[place(old.hash, [](uint32_t) { return false; })] = old;
  }
}

void WholeKeys::add(std::span<const int64_t> keys, std::span<uint32_t> numbers) {
  require_one_each(keys.size(), numbers.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    const uint64_t key = keys[i];
    if (key < small_) {
      if (key >= held_.size()) held_.resize(std::min(small_, key + key / 2 + 1));
      if (!held_[key]) held_[key] = ++count_;
      numbers[i] = held_[key] - 1;
      continue;
    }
    if (i + kKeysAhead < keys.size()) slots_.prefetch(scrambled(keys[i + kKeysAhead]));
    const size_t at = slots_.place(scrambled(key), kAlways);
    const uint32_t held = slots_.held(at);
    numbers[i] = held ? held - 1 : count_;
    if (!held) slots_.fill(at, {scrambled(key), ++count_});
  }
}

size_t WholeKeys::find(std::span<const int64_t> keys, std::span<int64_t> numbers) const {
  require_one_each(keys.size(), numbers.size());
  const std::span<const uint32_t> small = held_;
  size_t absent = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    const uint64_t key = keys[i];
    uint32_t held;
    if (key < small.size()) [[likely]] {
      held = small[key];
    } else {
      if (i + kKeysAhead < keys.size()) slots_.prefetch(scrambled(keys[i + kKeysAhead]));
      held = slots_.held(slots_.place(scrambled(key), kAlways));
    }
    numbers[i] = int64_t{held} - 1;
    absent += !held;
  }
  return absent;
}

std::string_view TextColumn::at(size_t row) const {
  const int64_t first = offsets[row], end = offsets[row + 1];
  if (first < 0 || end < first || end > std::ssize(bytes)) {
    throw std::invalid_argument("a text's offsets lie outside its bytes");
  }
  return {reinterpret_cast<const char*>(bytes.data()) + first, static_cast<size_t>(end - first)};
}

std::string_view TextKeys::key_of(uint32_t number) const {
  return {bytes_.data() + ends_[number], ends_[number + 1] - ends_[number]};
}

size_t TextKeys::place(std::string_view key, uint64_t hash) const {
  return slots_.place(hash, [&](uint32_t number) { return key == key_of(number); });
}

// A look-up waits for a slot, then for the key's bounds, then for its bytes. Each of these is
// fetched for many keys at once, so that the waits overlap.
template <class Report>
void TextKeys::look_up(TextColumn keys, Report report) const {
  const size_t rows = keys.offsets.size() - 1;
  for (size_t first = 0; first < rows; first += kTextsAtOnce) {
    const size_t count = std::min(kTextsAtOnce, rows - first);
    uint64_t hashes[kTextsAtOnce];
    uint32_t likely[kTextsAtOnce];
    for (size_t i = 0; i < count; ++i) slots_.prefetch(hashes[i] = hash_of(keys.at(first + i)));
    for (size_t i = 0; i < count; ++i) {
      likely[i] = slots_.held(slots_.place(hashes[i], kAlways));
      __builtin_prefetch(&ends_[likely[i]]);
    }
    for (size_t i = 0; i < count; ++i) {
      if (likely[i]) __builtin_prefetch(key_of(likely[i] - 1).data());
    }
    for (size_t i = 0; i < count; ++i) {
      const std::string_view key = keys.at(first + i);
      const bool right = likely[i] && key == key_of(likely[i] - 1);
      report(first + i, hashes[i], right ? likely[i] : slots_.held(place(key, hashes[i])));
    }
  }
}

void TextKeys::add(TextColumn keys, std::span<uint32_t> numbers) {
  require_one_each(keys.offsets.size() - 1, numbers.size());
  look_up(keys, [&](size_t row, uint64_t hash, uint32_t held) {
    numbers[row] = held ? held - 1 : count();
    if (held) return;
    const size_t at = place(keys.at(row), hash);
    bytes_ += keys.at(row);
    ends_.push_back(bytes_.size());
    slots_.fill(at, {hash, count()});
  });
}

size_t TextKeys::find(TextColumn keys, std::span<int64_t> numbers) const {
  require_one_each(keys.offsets.size() - 1, numbers.size());
  size_t absent = 0;
  look_up(keys, [&](size_t row, uint64_t, uint32_t held) {
    numbers[row] = int64_t{held} - 1;
    absent += !held;
  });
  return absent;
}

}  // namespace feedline
