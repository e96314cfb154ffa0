// A sum of inequalities whose coefficients are all even and whose limit is odd can be halved and
// rounded down. The result is violated if their slacks add up to less than 1. Such sums are
// dependencies modulo 2, which Gaussian elimination finds, the tightest inequalities first.
#include <numeric>

#include "cuts.h"

namespace feedline::tsp {
namespace {

constexpr double kWhole = 1 - 1e-6, kMostSlack = 0.98;

class Halves {
 public:
  Halves(int cities, std::span<const Flow> flows)
      : n_(cities), flows_(flows), first_(cities + 2), inside_(cities) {
    for (const Flow flow : flows) ++first_[flow.a + 2], ++first_[flow.b + 2];
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    links_.resize(2 * flows.size());
    for (const auto [a, b, amount] : flows) {
      const int bit = amount < kWhole ? fractional_++ : -1;
      links_[first_[a + 1]++] = {b, bit, amount}, links_[first_[b + 1]++] = {a, bit, amount};
    }
    words_ = fractional_ / 64 + 1;
    sum_.resize(2 * words_);
    for (int city = 0; city < n_; ++city) {
      for (const Link link : links(city)) count(link);
      note({kHandle, city, 0, 0});
    }
    for (int bit = 0; const auto [a, b, amount] : flows) {
      if (amount >= kWhole) continue;
      flip(bit++);
      if (amount > 0.5) flip(fractional_);
      note({kEdge, 0, 0, std::min(amount, 1 - amount)});
    }
  }

  void add_set(std::span<const int> cities, Sets::Set set) {
    double slack = set.size - 1;
    if (set.size % 2 == 0) flip(fractional_);
    for (const int city : cities.subspan(set.start, set.size)) {
      inside_[city] = 1;
      for (const Link link : links(city))
        if (inside_[link.to]) count(link), slack -= link.amount;
    }
    for (const int city : cities.subspan(set.start, set.size)) inside_[city] = 0;
    note({kSet, set.start, set.size, std::max(slack, 0.0)});
  }

  // Whether it found an odd dependency of little slack. `shake` varies the order of the facts.
  bool eliminate(double shake, Random& random) {
    std::vector<std::pair<double, int>> order;
    for (int i = 0; i < std::ssize(facts_); ++i) {
      const Fact& fact = facts_[i];
      const double key = fact.slack * (1 + shake * random.unit()) + 1e-4 * fact.size / n_;
      order.emplace_back(fact.kind == kHandle ? -1 : key, i);
    }

    std::ranges::sort(order);
    // For each edge, a sum of facts that starts with it: first its edges, then its facts.
    std::vector<uint64_t> reduced(fractional_ * 2 * words_);
    std::vector<int> fact_of(fractional_, -1), used;
    for (const auto& [key, number] : order) {
      std::fill(std::copy_n(&bits_[number * words_], words_, sum_.begin()), sum_.end(), 0);
      int edge;
      while ((edge = next_bit(0)) < fractional_ && fact_of[edge] >= 0)
        for (int w = 0; w < 2 * words_; ++w) sum_[w] ^= reduced[edge * 2 * words_ + w];
      if (edge < fractional_) {
        flip(64 * words_ + edge), fact_of[edge] = number;
        std::ranges::copy(sum_, &reduced[edge * 2 * words_]);
      } else if (edge == fractional_) {
        used.assign({number});
        double slack = facts_[number].slack;
        for (int bit; slack < kMostSlack && (bit = next_bit(words_)) < 128 * words_; flip(bit))
          used.push_back(fact_of[bit - 64 * words_]), slack += facts_[used.back()].slack;
        int sets = 0;
        for (const int fact : used) sets += facts_[fact].kind == kSet;
        if (slack < kMostSlack) found_.emplace_back((slack - 1) / std::sqrt(1 + sets), used);
      }
    }
    return !found_.empty();
  }

  std::vector<Cut> best_cuts(std::span<const int> cities, size_t most) {
    std::ranges::sort(found_);
    std::vector<Cut> cuts;
    for (size_t i = 0; i < found_.size() && i < 3 * most && cuts.size() < most; ++i) {
      std::vector<uint64_t> member(n_);
      uint64_t bit =
          2;  // sets past the last bit are left out, which weakens a cut but keeps it valid
      for (const int number : found_[i].second) {
        const Fact& fact = facts_[number];
        if (fact.kind == kHandle) member[fact.start] |= 1;
        if (fact.kind != kSet) continue;
        for (const int city : cities.subspan(fact.start, fact.size)) member[city] |= bit;
        bit *= 2;
      }
      if (2 * std::ranges::count_if(member, [](uint64_t bits) { return bits & 1; }) > n_)
        for (uint64_t& bits : member) bits ^= 1;

      // An odd edge that is mostly used becomes a set of two. The others are rounded down.
      for (const auto [a, b, amount] : flows_)
        if (amount > 0.5 && Cut::count(member[a], member[b]) % 2)
          member[a] |= bit, member[b] |= bit, bit *= 2;
      Cut cut(std::move(member));
      if (cut.excess(flows_) > 1e-3 && std::ranges::find(cuts, cut) == cuts.end())
        cuts.push_back(std::move(cut));
    }
    return cuts;
  }

 private:
  enum Kind { kHandle, kEdge, kSet };
  struct Fact {
    Kind kind;
    int start, size;
    double slack;
  };
  struct Link {
    int to, bit;  // no bit for a whole edge
    double amount;
  };

  std::span<const Link> links(int city) const {
    return std::span(links_).subspan(first_[city], first_[city + 1] - first_[city]);
  }
  void flip(int bit) { sum_[bit / 64] ^= uint64_t{1} << bit % 64; }
  // A whole edge is made even at no cost by adding x <= 1, which changes the limit's parity.
  void count(Link link) { flip(link.bit < 0 ? fractional_ : link.bit); }
  int next_bit(int word) const {
    while (word < 2 * words_ && !sum_[word]) ++word;
    return 64 * word + (word < 2 * words_ ? std::countr_zero(sum_[word]) : 0);
  }
  void note(Fact fact) {
    facts_.push_back(fact);
    bits_.insert(bits_.end(), sum_.begin(), sum_.begin() + words_);
    std::ranges::fill(sum_, 0);
  }

  int n_, fractional_ = 0, words_;
  std::span<const Flow> flows_;
  std::vector<int> first_;
  std::vector<Link> links_;
  std::vector<char> inside_;
  std::vector<Fact> facts_;
  std::vector<uint64_t> bits_, sum_;  // a bit a fractional edge, and one for the limit
  std::vector<std::pair<double, std::vector<int>>> found_;
};

}  // namespace

std::vector<Cut> violated_halves(int cities, std::span<const Flow> flows, const Sets& tight,
                                 Random& random) {
  Halves halves(cities, flows);
  for (const auto set : tight.sets) halves.add_set(tight.cities, set);
  for (const double shake : {0.01, 2.0, 2.0})
    if (halves.eliminate(shake, random)) break;
  return halves.best_cuts(tight.cities, 2 + cities / 14);
}

}  // namespace feedline::tsp
