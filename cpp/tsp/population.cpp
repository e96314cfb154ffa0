#include "population.h"

#include <utility>

#include "crossover.h"
#include "logarithm.h"

namespace feedline::tsp {
namespace {

constexpr int kChildren = 30;  // of each pair of parents, at most
// A population is done after so many generations in a row without a child, or without a record.
constexpr int kMostBarren = 6, kMostStalled = 50;

// Tours that trade edges until they agree. `tours` keeps the shortest that any of them has been.
class Population {
 public:
  Population(const Distances& distance, Tours& tours, Deadline& deadline, int size, uint64_t key);

  void run();

 private:
  struct Use {
    int other, members;
  };

  bool breed(Member& mother, const Member& father);
  double count(std::span<const Change> changes);
  double count(Change change);

  const Distances& distance_;
  Tours& tours_;
  Deadline& deadline_;
  const int size_;
  Random random_;
  Crossover crossover_;
  std::vector<Member> members_;
  std::vector<std::vector<Use>> uses_;  // of each edge that some member has, by its smaller city
  std::vector<double> entropy_;         // of an edge, by the members that have it
  std::vector<Change> chosen_;
};

Population::Population(const Distances& distance, Tours& tours, Deadline& deadline, int size,
                       uint64_t key)
    : distance_(distance),
      tours_(tours),
      deadline_(deadline),
      size_(size),
      random_(key),
      crossover_(distance, tours),
      uses_(distance.cities()),
      entropy_(size + 1) {
  for (int members = 1; members <= size; ++members)
    entropy_[members] = -members * logarithm(double(members) / size);
}

void Population::run() {
  while (std::ssize(members_) < size_) {
    if (deadline_.passed()) return;
    const Member& added = members_.emplace_back(tours_.fresh(random_), distance_);
    for (int city = 0; city < distance_.cities(); ++city) count({city, added.links[city][1], +1});
  }
  double shortest = INFINITY;
  for (int barren = 0, stalled = 0; barren++ < kMostBarren && stalled++ < kMostStalled;) {
    for (int i = size_ - 1; i > 0; --i) std::swap(members_[i], members_[random_.below(i + 1)]);
    for (int i = 0; i < size_; ++i) {
      if (deadline_.passed()) return;
      Member& mother = members_[i];
      if (breed(mother, members_[(i + 1) % size_])) barren = 0;
      if (mother.length < shortest)
        shortest = mother.length, stalled = 0, tours_.offer(mother.order);
    }
  }
}

// Replaces `mother` by the child that gains most length for the variety that the population loses.
// Taking the shortest child instead would make all members alike before they are good.
bool Population::breed(Member& mother, const Member& father) {
  const int children = crossover_.pair(mother, father, kChildren, random_);
  if (children < 2) return false;  // a lone child would be the father again
  double best = 0;
  for (int i = 0; i < children; ++i) {
    const auto& [changes, gain] = crossover_.child(mother, i);
    if (gain <= 1e-13 * mother.length) continue;
    const double lost = -count(changes);
    for (auto c = changes.rbegin(); c != changes.rend(); ++c) count({c->a, c->b, -c->sign});
    if (const double score = gain / mother.length / std::max(lost, 1e-9); score > best)
      best = score, chosen_ = changes;
  }
  if (best == 0) return false;
  count(chosen_);
  for (const Change change : chosen_) mother.apply(change);
  mother.settle(distance_);
  return true;
}

// Notes a member's changes in `uses_`, and gives the entropy that they add.
double Population::count(std::span<const Change> changes) {
  double added = 0;
  for (const Change change : changes) added += count(change);
  return added;
}

double Population::count(Change change) {
  const auto [city, other] = std::minmax(change.a, change.b);
  std::vector<Use>& uses = uses_[city];
  const auto found = std::ranges::find(uses, other, &Use::other);
  Use& use = found == uses.end() ? uses.emplace_back(Use{other, 0}) : *found;
  const double added = entropy_[use.members + change.sign] - entropy_[use.members];
  if ((use.members += change.sign) == 0) use = uses.back(), uses.pop_back();
  return added;
}

}  // namespace

void evolve(const Distances& distance, Tours& tours, Deadline& deadline, double effort) {
  // Small instances need few members, and for large ones each member is costly.
  const int n = distance.cities();
  const double usual = std::min({n / 3.0, 100.0, 200'000.0 / n}), members = effort * usual;
  // A large effort goes to several populations in turn, so that memory does not grow with it.
  const double populations = std::ceil(std::min(effort, 1e15) / 8);
  const int size = std::round(std::clamp(members / std::max(populations, 1.0), 2.0, 8 * usual));
  for (int64_t key = 0; key < populations && !deadline.passed(); ++key)
    Population(distance, tours, deadline, size, key).run();
}

}  // namespace feedline::tsp
