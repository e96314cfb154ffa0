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

std::vector<int64_t> Tally::add(std::span<const uint64_t> keys, int64_t times) {
  std::vector<int64_t> firsts;
  for (size_t first = 0; first < keys.size(); first += kBlock) {
    const auto block = keys.subspan(first, std::min(kBlock, keys.size() - first));
    if (exact()) {
      for (size_t i = first + kBlock; i < std::min(first + 2 * kBlock, keys.size()); ++i)
        __builtin_prefetch(&slots_[home_of(keys[i])], 1);
      for (uint64_t left = count_at_home(block, times); left; left &= left - 1) {
        const size_t i = std::countr_zero(left);
        if (put(block[i], times)) firsts.push_back(first + i);
      }
    } else {
      for (size_t i = 0; i < block.size(); ++i) {
        if (block[i] == kGap) {
          gaps_ += times;
          continue;
        }
        sketch(block[i]);
        const int64_t count = sampled(times);
        if (count && put(block[i], count)) firsts.push_back(first + i);
      }
    }
    while (used_ > kMostExact) halve();
  }
  return firsts;
}

// Counts the gaps and the keys that are in their first slot, which most are and which takes no
// branch to find out. The result has a bit for each of the others.
uint64_t Tally::count_at_home(std::span<const uint64_t> block, int64_t times) {
  Slot* const slots = slots_.data();
  const int shift = shift_;
  uint64_t left = 0, gaps = 0;
  for (size_t i = block.size(); i-- > 0;) {
    const uint64_t key = block[i], gap = key == kGap, found = slots[key >> shift].key == key;
    slots[key >> shift].count += times & -(found & ~gap);
    gaps += gap;
    left = 2 * left + !(found | gap);
  }
  gaps_ += gaps * times;
  return left;
}

void Tally::strike(std::span<const uint64_t> keys) {
  for (const uint64_t key : keys) {
    Slot& slot = slots_[place_of(key)];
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
  if (4 * used_ > slots_.size() && slots_.size() < kMostSlots) rebuild(2 * slots_.size());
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
