// Sides such as 0.1 and 0.2 do not add up to 0.3, so rounding would decide what fits and what ties.
// An order is therefore packed in a unit that makes its sides whole, and then measured as given.
#pragma once

#include <vector>

#include "packing/sequences.h"

namespace feedline {

class MeasuredOrder {
 public:
  explicit MeasuredOrder(Items items);

  // The sides to pack: whole numbers of up to 10,000, or the given ones if there is no such unit.
  Items sides() const { return whole_.empty() ? given_ : Items(whole_); }

  // The area of a valid sequence, in the given unit.
  double area(Bin& bin, std::span<const int64_t> sequence) const;
  // Where each item goes under a valid sequence, in the given unit.
  std::vector<Placement> places(Bin& bin, std::span<const int64_t> sequence) const;

 private:
  Items given_;
  std::vector<Sides> whole_;
};

}  // namespace feedline
