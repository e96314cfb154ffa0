#include "order/mixing.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "order/permutation.h"
#include "random.h"

namespace feedline {
namespace {

enum Stream { kPhases, kLaps };

// The place `index` is the turn number `turn` of the class `node`.
struct Turn {
  uint64_t node, turn;
  size_t index;
};

// Each node deals its turns to its two children as evenly as whole numbers allow.
Turn turn_at(const MixTree& tree, uint64_t phase_key, uint64_t place, size_t index) {
  const size_t classes = tree.offsets.size() - 1;
  uint64_t node = tree.weights.size() - 1, turn = place;
  while (node >= classes) {
    const auto children = tree.children.subspan(2 * (node - classes), 2);
    const uint64_t whole = tree.weights[node], part = tree.weights[children[0]];
    const uint128 owed = uint128{turn} * part + scale_to(derive(phase_key, node), whole);
    const uint64_t dealt = owed / whole;
    const bool to_first = static_cast<uint64_t>(owed - uint128{dealt} * whole) + part >= whole;
    node = children[!to_first];
    turn = to_first ? dealt : turn - dealt;
  }
  return {node, turn, index};
}

}  // namespace

void mix_rows(const MixTree& tree, uint64_t key, uint64_t first, std::span<int64_t> places) {
  const size_t classes = tree.offsets.size() - 1;
  if (tree.weights.size() != 2 * classes - 1 || tree.children.size() != 2 * classes - 2) {
    throw std::invalid_argument("this is not a tree over the classes");
  }
  std::vector<Turn> turns(places.size());
  for (size_t i = 0; i < places.size(); ++i) {
    turns[i] = turn_at(tree, derive(key, kPhases), first + places[i], i);
  }
  // A class is shuffled anew for each lap. Its turns are brought together to share that work.
  std::ranges::stable_sort(turns, {}, &Turn::node);
  std::vector<int64_t> chosen;
  for (auto run = turns.begin(); run != turns.end();) {
    const uint64_t node = run->node, size = tree.offsets[node + 1] - tree.offsets[node];
    const uint64_t lap = run->turn / size, start = lap * size;
    chosen.clear();
    for (auto at = run; at != turns.end() && at->node == node && at->turn - start < size; ++at) {
      chosen.push_back(at->turn - start);
    }
    Permutation(size, derive(derive(derive(key, kLaps), node), lap)).apply(chosen);
    for (const int64_t member : chosen) {
      places[run++->index] = tree.members[tree.offsets[node] + member];
    }
  }
}

}  // namespace feedline
