#include "vrp/measure.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <vector>

namespace feedline::vrp {
namespace {

double lenient(double limit) {
  return limit + std::min(kRelativeSlack * std::abs(limit), kMostSlack);
}

// One of the Problems.
class Judge {
 public:
  Judge(const Problems& all, size_t row, std::vector<uint8_t>& seen)
      : legs_(all.legs),
        nodes_(all.offsets[row + 1] - all.offsets[row]),
        places_(all.places.data() + 2 * all.offsets[row]),
        demand_(all.demand.data() + all.offsets[row]),
        window_(all.window.empty() ? nullptr : all.window.data() + 2 * all.offsets[row]),
        service_(all.service.empty() ? nullptr : all.service.data() + all.offsets[row]),
        capacity_(lenient(all.capacity[row])),
        max_length_(all.max_length.empty() ? INFINITY : lenient(all.max_length[row])),
        seen_(seen) {}

  Verdict judge(std::span<const int64_t> solution, double& length) {
    const Verdict visits = check_visits(solution);
    if (visits.breach != Breach::kNone) return visits;
    return timed() ? drive<true>(solution, length) : drive<false>(solution, length);
  }

  // Prepares `passes`, if the tables cost less than they save on so many steps and fit the cache.
  bool tabulate(size_t steps) {
    if (timed() || nodes_ > kMostTabulated || steps < nodes_ * nodes_) return false;
    matrix_.resize(nodes_ * nodes_), shares_.resize(nodes_);
    for (size_t from = 0; from < nodes_; ++from) {
      for (size_t to = 0; to < nodes_; ++to) matrix_[from * nodes_ + to] = distance(from, to);
      shares_[from] = std::ceil(kWholeCapacity * std::min(demand_[from] / capacity_, 2.0));
    }
    return true;
  }

  // True only where `judge` finds no breach, with the same length. It takes one pass, and counts
  // loads in integers, whose additions need not wait for each other as long as those of reals.
  bool passes(std::span<const int64_t> solution, double& length) {
    uint8_t seen[kMostTabulated] = {};
    const double* from_before = matrix_.data();
    double total = 0;
    uint64_t load = 0, excess = 0, visits = 0;
    for (const uint64_t node : solution) {
      if (node >= nodes_) return false;
      total += from_before[node];
      from_before = matrix_.data() + node * nodes_;
      seen[node] = 1;
      const uint64_t visit = node != 0;
      visits += visit;
      load = (load + shares_[node]) & -visit;
      excess |= load;
    }
    const bool overloaded = excess >= kWholeCapacity;
    if (overloaded || visits != nodes_ - 1 || std::memchr(seen + 1, 0, visits)) return false;
    length = rounded(total + *from_before);
    return true;
  }

 private:
  static constexpr size_t kMostTabulated = 256;
  static constexpr uint64_t kWholeCapacity = uint64_t{1} << 52;

  bool timed() const { return window_ || max_length_ < INFINITY; }

  double rounded(double total) const {
    return legs_ == Legs::kTenths ? std::round(10 * total) / 10 : total;
  }

  Verdict check_visits(std::span<const int64_t> solution) {
    seen_.assign(nodes_, false);
    for (const int64_t node : solution) {
      if (static_cast<uint64_t>(node) >= nodes_) return {Breach::kUnknown, node};
      if (seen_[node]) return {Breach::kRepeated, node};
      seen_[node] = node != 0;
    }
    const auto missed = std::find(seen_.begin() + 1, seen_.end(), false);
    return missed == seen_.end() ? Verdict{} : Verdict{Breach::kMissed, missed - seen_.begin()};
  }

  template <bool kTimed>
  Verdict drive(std::span<const int64_t> solution, double& length) const {
    const double opening = window_ ? window_[0] : 0;
    double total = 0, load = 0, time = opening, spent = 0;
    int64_t before = 0;
    for (size_t place = 0; place <= solution.size(); ++place) {
      const int64_t node = place < solution.size() ? solution[place] : 0;
      const double leg = distance(before, node);
      total += leg;
      load = (load + demand_[node]) * (node != 0);  // without a branch, which would be mispredicted
      if (load > capacity_) return {Breach::kLoad, node};
      if constexpr (kTimed) {
        const double service = service_ && node ? service_[node] : 0;
        time += leg, spent += leg + service;
        if (window_) {
          time = std::max(time, window_[2 * node]);
          if (time > lenient(window_[2 * node + 1])) return {Breach::kLate, node};
        }
        time += service;
        if (node == 0) {
          if (spent > max_length_) return {Breach::kLong, before};
          time = opening, spent = 0;
        }
      }
      before = node;
    }
    length = rounded(total);
    return {};
  }

  double distance(int64_t from, int64_t to) const {
    if (legs_ == Legs::kMatrix) return from == to ? 0 : places_[from * nodes_ + to];
    const double x = places_[2 * from] - places_[2 * to];
    const double y = places_[2 * from + 1] - places_[2 * to + 1];
    const double exact = std::sqrt(x * x + y * y);
    if (legs_ == Legs::kExact) return exact;
    if (legs_ == Legs::kNearest) return std::floor(exact + 0.5);
    return legs_ == Legs::kUp ? std::ceil(exact) : std::floor(10 * exact) / 10;
  }

  const Legs legs_;
  const size_t nodes_;
  const double *const places_, *const demand_, *const window_, *const service_;
  const double capacity_, max_length_;
  std::vector<uint8_t>& seen_;
  std::vector<double> matrix_;
  std::vector<uint64_t> shares_;  // of kWholeCapacity, rounded up
};

bool fits(const Problems& all) {
  const size_t rows = all.capacity.size(), nodes = all.demand.size();
  const auto optional = [](auto values, size_t size) {
    return values.empty() || values.size() == size;
  };
  return all.offsets.size() == rows + 1 && all.offsets.front() == 0 &&
         all.offsets.back() == std::ssize(all.demand) &&
         std::ranges::adjacent_find(all.offsets, std::greater_equal()) == all.offsets.end() &&
         (all.legs == Legs::kMatrix ? rows == 1 && all.places.size() == nodes * nodes
                                    : all.places.size() == 2 * nodes) &&
         optional(all.window, 2 * nodes) && optional(all.service, nodes) &&
         optional(all.max_length, rows);
}

}  // namespace

void measure(const Problems& problems, std::span<const int64_t> nodes,
             std::span<const int64_t> offsets, std::span<double> lengths,
             std::span<Verdict> verdicts) {
  const size_t rows = problems.capacity.size(), samples = rows ? lengths.size() / rows : 0;
  if (!fits(problems) || rows * samples != lengths.size() || verdicts.size() != lengths.size() ||
      offsets.size() != lengths.size() + 1 || !std::ranges::is_sorted(offsets) ||
      offsets.front() < 0 || offsets.back() > std::ssize(nodes)) {
    throw std::invalid_argument("the arrays do not fit each other");
  }
  std::vector<uint8_t> seen;
  for (size_t row = 0, at = 0; row < rows; ++row) {
    Judge judge(problems, row, seen);
    const bool tabulated = judge.tabulate(offsets[at + samples] - offsets[at]);
    for (size_t sample = 0; sample < samples; ++sample, ++at) {
      const auto solution = nodes.subspan(offsets[at], offsets[at + 1] - offsets[at]);
      lengths[at] = NAN;
      const bool passed = tabulated && judge.passes(solution, lengths[at]);
      verdicts[at] = passed ? Verdict{} : judge.judge(solution, lengths[at]);
    }
  }
}

}  // namespace feedline::vrp
