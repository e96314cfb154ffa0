// A k-d tree, whose searches stay quick however the cities crowd.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "graphs/cities.h"

namespace feedline {

class Tree {
 public:
  explicit Tree(std::span<const City> cities)
      : placed_(cities.size()), boxes_(cities.size() / 2 + 2) {
    for (uint32_t i = 0; i < cities.size(); ++i) placed_[i] = {cities[i], i};
    if (!cities.empty()) build(1, 0, cities.size());
  }

  // The cities whose distance has a square below `limit`, in `room`, which has a place for all.
  std::span<uint32_t> within(City centre, double limit, std::span<uint32_t> room) const {
    size_t waiting[64] = {1}, found = 0;
    for (size_t count = 1; count;) {
      const size_t number = waiting[--count];
      const Box& box = boxes_[number];
      if (box.stop - box.start > kLeaf) {
        for (const size_t half : {2 * number, 2 * number + 1})
          waiting[count] = half, count += boxes_[half].best_for(centre).square < limit;
        continue;
      }
      for (const auto [at, city] : std::span(placed_).subspan(box.start, box.stop - box.start))
        room[found] = city, found += square_between(at, centre) < limit;
    }
    return room.first(found);
  }

  // The `k` nearest others of a city, in order.
  void nearest(City centre, uint32_t own, size_t k, std::vector<Candidate>& found) const {
    Candidate limit{INFINITY, 0};
    found.clear();
    const auto visit = [&](Candidate candidate) {
      if (candidate.city == own) return;
      if (found.size() == k) std::pop_heap(found.begin(), found.end()), found.pop_back();
      found.push_back(candidate), std::push_heap(found.begin(), found.end());
      if (found.size() == k) limit = found.front();
    };
    search(1, centre, limit, visit);
    std::sort_heap(found.begin(), found.end());
  }

 private:
  static constexpr uint32_t kLeaf = 12;

  struct Placed {
    City at;
    uint32_t city;
  };
  // The halves of box i are 2i and 2i + 1.
  struct Box {
    City low, high;
    uint32_t start, stop, first_city;

    // No city within is a nearer candidate.
    Candidate best_for(City centre) const {
      const City at{std::min(std::max(centre.x, low.x), high.x),
                    std::min(std::max(centre.y, low.y), high.y)};
      return {square_between(at, centre), first_city};
    }
  };

  void build(size_t number, uint32_t start, uint32_t stop) {
    Box box{placed_[start].at, placed_[start].at, start, stop, placed_[start].city};
    for (const auto [at, city] : std::span(placed_).subspan(start, stop - start)) {
      box.low = {std::min(box.low.x, at.x), std::min(box.low.y, at.y)};
      box.high = {std::max(box.high.x, at.x), std::max(box.high.y, at.y)};
      box.first_city = std::min(box.first_city, city);
    }
    boxes_[number] = box;
    if (stop - start <= kLeaf) return;
    const auto axis = box.high.x - box.low.x > box.high.y - box.low.y ? &City::x : &City::y;
    const uint32_t middle = start + (stop - start) / 2;
    // Cities on one spot are split by number, so that a search can leave out the later ones.
    std::nth_element(placed_.begin() + start, placed_.begin() + middle, placed_.begin() + stop,
                     [&](const Placed& a, const Placed& b) {
                       return a.at.*axis != b.at.*axis ? a.at.*axis < b.at.*axis : a.city < b.city;
                     });
    build(2 * number, start, middle), build(2 * number + 1, middle, stop);
  }

  // Calls `visit` with each city that is a nearer candidate than `limit`, which `visit` may lower.
  void search(size_t number, City centre, const Candidate& limit, auto& visit) const {
    const Box& box = boxes_[number];
    if (box.stop - box.start <= kLeaf) {
      for (const auto [at, city] : std::span(placed_).subspan(box.start, box.stop - box.start))
        if (const Candidate found{square_between(at, centre), city}; found < limit) visit(found);
      return;
    }
    const Candidate best[] = {boxes_[2 * number].best_for(centre),
                              boxes_[2 * number + 1].best_for(centre)};
    const bool nearer = best[1] < best[0];
    if (best[nearer] < limit) search(2 * number + nearer, centre, limit, visit);
    if (best[!nearer] < limit) search(2 * number + !nearer, centre, limit, visit);
  }

  std::vector<Placed> placed_;
  std::vector<Box> boxes_;
};

}  // namespace feedline
