#include "packing/sequences.h"

#include <algorithm>
#include <numeric>

#include "random.h"

namespace feedline {
namespace {

// Reorders all but the first item. The bin's volume less the item's differs from the waste by a
// constant: the volume placed before.
void by_least_waste(Bin& bin, Items items, std::span<int64_t> sequence) {
  bin.start(items);
  for (auto next = sequence.begin(); next != sequence.end(); ++next) {
    auto best = next;
    Placement best_place = bin.best_place(items[*best - 1]);
    for (auto other = next + 1; next != sequence.begin() && other != sequence.end(); ++other) {
      const Placement place = bin.best_place(items[*other - 1]);
      if (volume_of(place.bin) - volume_of(items[*other - 1]) <
          volume_of(best_place.bin) - volume_of(items[*best - 1])) {
        best = other;
        best_place = place;
      }
    }
    std::rotate(next, best, best + 1);
    bin.put(best_place);
  }
}

// Swaps two items or moves one, and keeps the change unless the area grows.
void improve(Bin& bin, Items items, int64_t tries, std::span<int64_t> sequence) {
  const size_t count = sequence.size();
  if (count < 2) return;
  Random random(0);
  double least = pack(bin, items, sequence);
  std::vector<int64_t> trial;
  while (tries-- > 0) {
    trial.assign(sequence.begin(), sequence.end());
    const size_t from = random.below(count), to = (from + 1 + random.below(count - 1)) % count;
    if (random.below(2)) {
      std::swap(trial[from], trial[to]);
    } else {
      trial.erase(trial.begin() + from);
      trial.insert(trial.begin() + to, sequence[from]);
    }
    if (const double area = pack(bin, items, trial, {}, least); area <= least) {
      least = area;
      std::ranges::copy(trial, sequence.begin());
    }
  }
}

}  // namespace

void choose_sequence(Bin& bin, Items items, Rule rule, int64_t tries, std::span<int64_t> sequence) {
  std::iota(sequence.begin(), sequence.end(), 1);
  std::ranges::sort(sequence, {}, [&](int64_t i) { return std::pair(-area_of(items[i - 1]), i); });
  if (rule == Rule::kLeastWaste) by_least_waste(bin, items, sequence);
  if (rule == Rule::kSearch) improve(bin, items, tries, sequence);
}

bool names_each_once(std::span<const int64_t> sequence, size_t count) {
  std::vector<bool> seen(count + 1);
  size_t named = 0;
  for (const int64_t number : sequence) {
    if (number == 0) continue;
    if (static_cast<uint64_t>(number) > count || seen[number]) return false;
    seen[number] = true;
    ++named;
  }
  return named == count;
}

double pack(Bin& bin, Items items, std::span<const int64_t> sequence, std::span<Placement> places,
            double limit) {
  bin.start(items);
  size_t left = items.size();
  for (const int64_t number : sequence) {
    if (number == 0) continue;
    const Placement place = bin.best_place(items[number - 1]);
    if (!places.empty()) places[number - 1] = place;
    if (--left == 0 || area_of(place.bin) > limit) return area_of(place.bin);
    bin.put(place);
  }
  return 0;
}

}  // namespace feedline
