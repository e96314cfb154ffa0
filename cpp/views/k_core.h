// Peels a log down to the largest set of rows in which each group has enough rows, or none.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace feedline {

class Peeling {
 public:
  // One way to group the rows. `left` has how many rows of each group are still kept.
  struct Side {
    std::span<const uint32_t> groups;
    std::span<int64_t> left;
    int64_t least;
  };

  Peeling(std::vector<Side> sides, std::span<bool> kept);

  // Drops the rows of the groups that are too small now. Returns whether there were any.
  bool sweep();

  // Follows each loss to the groups that it makes too small, in linear time however long the chain.
  // For each side, `starts` and `rows` are an index of the kept rows by group.
  template <class Row>
  void finish(const std::vector<std::span<const int64_t>>& starts,
              const std::vector<std::span<const Row>>& rows);

 private:
  template <class Report>
  void drop(size_t row, Report became_small);

  std::vector<Side> sides_;
  std::span<bool> kept_;
};

}  // namespace feedline
