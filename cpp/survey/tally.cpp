#include "survey/tally.h"

#include <utility>

namespace feedline {
namespace {

// So many slots are fetched from memory at once. The table is halved only between blocks.
constexpr size_t kBlock = 64;
constexpr size_t kMostSlots = std::bit_ceil(kMostExact + kBlock);
// The standard error of the distinct keys is 1.04 / sqrt(2^kRegisterBits), or 0.8%.
constexpr int kRegisterBits = 14;

}  // namespace

void Tally::add(std::span<const uint64_t> keys, size_t first, size_t stride, int64_t times,
                std::vector<int64_t>& firsts) {
  for (; first < keys.size(); first += kBlock * stride) {
    const uint64_t* const block = &keys[first];
    const size_t width = std::min(kBlock, (keys.size() - first + stride - 1) / stride);
    uint64_t open = ~uint64_t(0) >> (64 - width);
    if (exact()) {
      Slot* const slots = slots_.data();
      const int shift = shift_;
      int64_t gaps = 0;
      for (size_t i = 0; i < width; ++i)
        __builtin_prefetch(slots + (block[i * stride] >> shift), 1);
      // Most keys are in their first slot, which takes no branch to find out.
      for (size_t i = 0; i < width; ++i) {
        const uint64_t key = block[i * stride];
        Slot& slot = slots[key >> shift];
        const bool gap = key == kGap, found = (slot.key == key) & !gap;
        slot.count += times & -int64_t(found);
        gaps += gap;
        open ^= uint64_t(found | gap) << i;
      }
      gaps_ += gaps * times;
    }
    for (; open; open &= open - 1) {
      const size_t place = first + std::countr_zero(open) * stride;
      if (keys[place] == kGap) {
        gaps_ += times;
        continue;
      }
      if (!exact()) sketch(keys[place]);
      if (const int64_t count = exact() ? times : sampled(times); count && put(keys[place], count))
        firsts.push_back(place);
    }
    while (used_ > kMostExact) halve();
  }
}

void Tally::strike(std::span<const uint64_t> keys, size_t first, size_t stride) {
  for (size_t i = first; i < keys.size(); i += stride) {
    Slot& slot = slots_[place_of(keys[i])];
    slot.count = -std::abs(slot.count);
  }
}

int64_t Tally::distinct() const {
  if (exact()) return used_;
  double sum = 0;
  for (const uint8_t zeros : registers_) sum += std::ldexp(1.0, -zeros);
  const double count = registers_.size();
  return std::max<int64_t>(0.7213 / (1 + 1.079 / count) * count * count / sum, kMostExact + 1);
}

// Linear probing.
size_t Tally::place_of(uint64_t key) const {
  size_t place = home_of(key);
  while (slots_[place].key != key && slots_[place].key != kGap)
    place = (place + 1) & (slots_.size() - 1);
  return place;
}

// Says whether the key is new. The more frequent of two keys gets the slot at which both start.
bool Tally::put(uint64_t key, int64_t count) {
  Slot &slot = slots_[place_of(key)], &home = slots_[home_of(key)];
  const bool is_new = slot.key == kGap;
  slot = {key, slot.count + count};
  if (slot.count > home.count) std::swap(slot, home);
  used_ += is_new;
  if (2 * used_ > slots_.size() && slots_.size() < kMostSlots) rebuild(2 * slots_.size());
  return is_new;
}

// Leaves out the keys whose count is 0.
void Tally::rebuild(size_t slots) {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots));
  shift_ = 64 - std::countr_zero(slots);
  used_ = 0;
  for (const Slot& slot : old) {
    if (!slot.count) continue;
    slots_[place_of(slot.key)] = slot;
    ++used_;
  }
}

void Tally::halve() {
  if (exact()) {
    registers_.resize(1 << kRegisterBits);
    for (const Slot& slot : slots_)
      if (slot.count) sketch(slot.key);
  }
  ++halvings_;
  for (Slot& slot : slots_) slot.count = half_of(slot.count);
  rebuild(slots_.size());
}

// How many of `count` coins show heads.
int64_t Tally::half_of(int64_t count) {
  int64_t heads = 0;
  for (; count > 0; count -= 64)
    heads += std::popcount(random_.bits() >> std::max<int64_t>(64 - count, 0));
  return heads;
}

// How many of `count` new entries enter the sample.
int64_t Tally::sampled(int64_t count) {
  if (count == 1) return random_.bits() >> (64 - halvings_) == 0;
  for (int i = 0; i < halvings_; ++i) count = half_of(count);
  return count;
}

void Tally::sketch(uint64_t key) {
  const uint64_t bits = mix(key);
  uint8_t& zeros = registers_[bits >> (64 - kRegisterBits)];
  zeros = std::max<uint8_t>(zeros, 1 + std::countl_zero(bits << kRegisterBits));
}

}  // namespace feedline
