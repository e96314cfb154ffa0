#include "simplex.h"

#include <utility>

namespace feedline::tsp {

constexpr double kZero = 1e-11, kFeasible = 1e-7, kLeastPivot = 1e-6;

// Each entry is computed alike by any instruction set, so results do not depend on the machine.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
__attribute__((target_clones("avx2", "default")))
#endif
static void subtract(double* __restrict line, double factor, const double* __restrict column,
                     double* __restrict weights, int count) {
  for (int i = 0; i < count; ++i) {
    const double before = line[i], after = before - factor * column[i];
    line[i] = after, weights[i] += after * after - before * before;
  }
}

Simplex::Simplex(int rows, int variables, double tolerance) : stride_(rows), tolerance_(tolerance) {
  state.inverse.resize(size_t(rows) * rows);
  state.variables.reserve(variables), columns_.reserve(variables);
  state.basis.reserve(rows), state.weights.reserve(rows), rows_.reserve(rows);
}

int Simplex::new_variable(Variable variable) {
  if (unused_.empty()) {
    unused_.push_back(columns_.size());
    columns_.emplace_back(), state.variables.emplace_back();
  }
  const int number = unused_.back();
  unused_.pop_back();
  state.variables[number] = variable;
  columns_[number].clear();
  return number;
}

int Simplex::add_variable(double cost, std::span<const Entry> rows) {
  const int number = new_variable({cost, 0, 1, 0, cost, -1});
  columns_[number].reserve(rows.size() + 4);
  for (const auto [row, value] : rows) {
    columns_[number].push_back({row, value});
    rows_[row].entries.push_back({number, value});
    state.variables[number].reduced_cost += value * slack(row).reduced_cost;
  }
  settle(number);
  return number;
}

void Simplex::add_row(std::span<const Entry> variables, double limit, bool equality) {
  const int row = rows();
  if (row == stride_) {
    const int wider = stride_ + 8 + stride_ / 8;
    std::vector<double> grown(size_t(wider) * wider);
    for (int r = 0; r < row; ++r) std::copy_n(inverse(r), row, &grown[size_t(r) * wider]);
    state.inverse = std::move(grown), stride_ = wider;
  }
  double left = limit, weight = 1;
  column_.clear();
  for (const auto [number, value] : variables) {
    const Variable& variable = state.variables[number];
    left -= value * variable.value;
    if (variable.place >= 0) column_.push_back({variable.place, value});
    columns_[number].push_back({row, value});
  }
  for (int r = 0; r < row; ++r) {
    double sum = 0;
    for (const auto [place, value] : column_) sum -= value * inverse(r)[place];
    inverse(r)[row] = sum, weight += sum * sum;
  }
  work_left -= double(row) * column_.size();
  std::fill_n(inverse(row), row, 0);
  inverse(row)[row] = 1;
  const int slack = new_variable({0, 0, equality ? 0 : limit, left, 0, row});
  columns_[slack].push_back({row, 1});
  rows_.push_back({{}, limit, slack});
  rows_[row].entries.reserve(variables.size() + 12);
  rows_[row].entries.assign(variables.begin(), variables.end());
  rows_[row].entries.push_back({slack, 1});
  state.basis.push_back(slack), state.weights.push_back(weight);
}

// The last row takes the number of the removed one, and the last place that of its slack.
void Simplex::remove_row(int row) {
  const int last = rows() - 1, place = slack(row).place;
  for (const auto [number, value] : rows_[row].entries)
    std::erase_if(columns_[number], [&](Entry entry) { return entry.index == row; });
  for (const auto [number, value] : rows_[last].entries)
    for (Entry& entry : columns_[number])
      if (entry.index == last) entry.index = row;
  for (int r = 0; r <= last; ++r) inverse(r)[place] = inverse(r)[last];
  if (row != last) std::copy_n(inverse(last), last, inverse(row));
  state.basis[place] = state.basis[last], state.weights[place] = state.weights[last];
  state.variables[state.basis[place]].place = place;
  state.variables[rows_[row].slack] = {0, 0, 0, 0, 0, -1};
  unused_.push_back(rows_[row].slack);
  std::swap(rows_[row], rows_[last]);
  rows_.pop_back(), state.basis.pop_back(), state.weights.pop_back();
}

void Simplex::remove_variables(std::span<const int> removed) {
  for (const int number : removed) {
    state.variables[number] = {0, 0, 0, 0, 0, -1};
    columns_[number].clear(), unused_.push_back(number);
  }
  for (Row& row : rows_)
    std::erase_if(row.entries, [&](Entry entry) { return columns_[entry.index].empty(); });
}

void Simplex::set_bounds(int number, double lower, double upper) {
  state.variables[number].lower = lower, state.variables[number].upper = upper;
  settle(number);
}

// Moves a variable outside the basis to the bound that its reduced cost asks for.
void Simplex::settle(int number) {
  Variable& variable = state.variables[number];
  const double wanted = variable.reduced_cost < 0 ? variable.upper : variable.lower;
  if (variable.place >= 0 || variable.value == wanted) return;
  load_column(number);
  shift(number, wanted - variable.value);
}

// Changes the variable whose column is loaded, and the basic ones so that the rows still hold.
void Simplex::shift(int number, double change) {
  state.variables[number].value += change;
  state.objective += change * state.variables[number].reduced_cost;
  for (const auto [place, value] : column_)
    state.variables[state.basis[place]].value -= change * value;
}

void Simplex::load_column(int number) {
  const int count = rows();
  sums_.resize(std::max(sums_.size(), columns_.size()));
  double* sums = sums_.data();
  work_left -= double(count) * columns_[number].size();
  for (const auto [row, value] : columns_[number]) {
    const double *from = inverse(row), factor = value;
    for (int place = 0; place < count; ++place) sums[place] += factor * from[place];
  }
  column_.resize(count);
  size_t kept = 0;
  for (int place = 0; place < count; ++place) {
    column_[kept] = {place, sums[place]};
    kept += std::abs(std::exchange(sums[place], 0)) > kZero;
  }
  column_.resize(kept);
}

void Simplex::load_row(int place) {
  const int count = rows();
  inverse_row_.resize(count);
  size_t kept = 0;
  for (int row = 0; row < count; ++row) {
    inverse_row_[kept] = {row, inverse(row)[place]};
    kept += std::abs(inverse(row)[place]) > kZero;
  }
  inverse_row_.resize(kept);
}

// Puts a variable into the basis. Its column and the row of `place` are loaded.
void Simplex::replace(int place, int number) {
  const double pivot = std::ranges::find(column_, place, &Term::index)->value;
  double* weights = state.weights.data();
  double weight = 0;
  const int count = rows();
  const bool dense = std::ssize(column_) * 6 > count;
  work_left -= double(inverse_row_.size()) * (dense ? count : column_.size());
  if (dense)
    for (const auto [other, entry] : column_) sums_[other] = entry;
  for (const auto [row, value] : inverse_row_) {
    double* line = inverse(row);
    const double factor = value / pivot;
    if (dense)
      subtract(line, factor, sums_.data(), weights, count);
    else
      for (const auto [other, entry] : column_) {
        const double before = line[other], after = before - factor * entry;
        line[other] = after;
        weights[other] += after * after - before * before;
      }
    line[place] = factor, weight += factor * factor;
  }
  if (dense) std::fill_n(sums_.begin(), count, 0);
  weights[place] = weight;
  state.variables[state.basis[place]].place = -1;
  state.variables[number].place = place, state.basis[place] = number;
}

int Simplex::leaving_place() const {
  int best = -1;
  double steepest = 0;
  for (int place = 0; place < rows(); ++place) {
    const Variable& variable = state.variables[state.basis[place]];
    const double off = std::max(variable.lower - variable.value, variable.value - variable.upper);
    const double weight = std::max(state.weights[place], 1e-6);
    if (off > kFeasible && off * off > steepest * weight)
      steepest = off * off / weight, best = place;
  }
  return best;
}

// Takes the variable at `place` to its bound. False if nothing can, so that no solution exists.
bool Simplex::pivot(int place, double cutoff) {
  auto& variables = state.variables;
  Variable& leaving = variables[state.basis[place]];
  const double sign = leaving.value < leaving.lower ? -1 : 1;
  const double target = sign < 0 ? leaving.lower : leaving.upper;

  load_row(place);
  sums_.resize(std::max(sums_.size(), columns_.size()));
  for (const auto [row, factor] : inverse_row_) {
    for (const auto [number, value] : rows_[row].entries) sums_[number] += factor * value;
    work_left -= rows_[row].entries.size();
  }
  work_left -= columns_.size();
  row_.resize(columns_.size());
  size_t kept = 0;
  for (int number = 0; number < std::ssize(columns_); ++number) {
    row_[kept] = {number, sign * sums_[number]};
    kept += std::abs(std::exchange(sums_[number], 0)) > kZero;
  }
  row_.resize(kept), candidates_.resize(kept);
  kept = 0;
  for (const Term term : row_) {
    const Variable& variable = variables[term.index];
    candidates_[kept] = term;
    kept +=
        (variable.place < 0) & (((term.value > kLeastPivot) & (variable.value < variable.upper)) |
                                ((term.value < -kLeastPivot) & (variable.value > variable.lower)));
  }
  candidates_.resize(kept);

  // The ratio test takes the largest pivot among near ties, and passes a variable by moving it
  // to its other bound for as long as that leaves something to do.
  double off = sign * (leaving.value - target), step = 0;
  int entering = -1;
  size_t passed = 0;
  for (; passed < candidates_.size(); ++passed) {
    const auto ratio = [&](Term term) { return variables[term.index].reduced_cost / term.value; };
    size_t best = passed;
    double least = ratio(candidates_[best]);
    for (size_t i = passed + 1; i < candidates_.size(); ++i) {
      const double found = ratio(candidates_[i]);
      if (found > least + tolerance_) continue;
      if (found < least - tolerance_ ||
          std::abs(candidates_[i].value) > std::abs(candidates_[best].value))
        best = i;
      least = std::min(least, found);
    }
    std::swap(candidates_[passed], candidates_[best]);
    const Term term = candidates_[passed];
    step = ratio(term);
    off -= std::abs(term.value) * (variables[term.index].upper - variables[term.index].lower);
    if (off > kFeasible) continue;
    entering = term.index;
    break;
  }
  if (entering < 0) {
    step += 2 * (cutoff - state.objective) / off + cutoff;
    state.ray.assign(rows(), 0);
    for (const auto [row, value] : inverse_row_) state.ray[row] = sign * step * value;
    return false;
  }

  for (const auto [number, value] : std::span(candidates_).first(passed)) {
    load_column(number);
    const double range = variables[number].upper - variables[number].lower;
    shift(number, value > 0 ? range : -range);
  }
  load_column(entering);
  shift(entering, sign * (leaving.value - target) / candidates_[passed].value);
  leaving.value = target;
  for (const auto [number, value] : row_) variables[number].reduced_cost -= step * value;
  variables[entering].reduced_cost = 0;
  if (std::ranges::find(column_, place, &Term::index) == column_.end())
    refresh();  // row and column disagree about the pivot
  else
    replace(place, entering);
  return true;
}

Simplex::Status Simplex::solve(double cutoff, int most_pivots, Deadline& deadline) {
  state.ray.clear();
  for (int done = 1; done <= most_pivots && work_left > 0; ++done) {
    if (state.objective > cutoff) return Status::kAboveCutoff;
    const int place = leaving_place();
    if (place < 0) return Status::kOptimal;
    if (!pivot(place, cutoff)) return Status::kAboveCutoff;
    ++state.pivots;
    if (done % 32) continue;
    if (deadline.passed()) break;
    if (state.pivots > 2000 + 4 * rows()) refresh();
  }
  return Status::kUnfinished;
}

void Simplex::refresh() {
  auto& variables = state.variables;
  const std::vector<int> wanted = state.basis;
  std::vector<char> taken(rows());
  for (int row = 0; row < rows(); ++row) taken[row] = slack(row).place >= 0;
  for (Variable& variable : variables) variable.place = -1;
  std::ranges::fill(state.inverse, 0), std::ranges::fill(state.weights, 1);
  for (int row = 0; row < rows(); ++row) {
    inverse(row)[row] = 1;
    state.basis[row] = rows_[row].slack, variables[rows_[row].slack].place = row;
  }
  for (const int number : wanted) {
    if (variables[number].place >= 0) continue;
    load_column(number);
    Term best{-1, kLeastPivot};
    for (const auto [place, value] : column_)
      if (!taken[place] && std::abs(value) > best.value) best = {place, std::abs(value)};
    if (best.index < 0) continue;  // it depends on the others, and a slack stays in its stead
    taken[best.index] = 1;
    load_row(best.index), replace(best.index, number);
  }

  std::vector<double> duals(rows()), left(rows());
  for (int row = 0; row < rows(); ++row) {
    left[row] = rows_[row].limit;
    for (int place = 0; place < rows(); ++place)
      duals[row] += inverse(row)[place] * variables[state.basis[place]].cost;
  }
  for (size_t number = 0; number < variables.size(); ++number) {
    Variable& variable = variables[number];
    variable.value = variable.reduced_cost = 0;
    if (variable.place >= 0) continue;
    variable.reduced_cost = variable.cost;
    for (const auto [row, value] : columns_[number]) variable.reduced_cost -= value * duals[row];
    variable.value = variable.reduced_cost < -tolerance_ ? variable.upper : variable.lower;
    for (const auto [row, value] : columns_[number]) left[row] -= value * variable.value;
  }
  for (int row = 0; row < rows(); ++row)
    for (int place = 0; place < rows(); ++place)
      variables[state.basis[place]].value += inverse(row)[place] * left[row];
  state.objective = state.pivots = 0;
  for (const Variable& variable : variables) state.objective += variable.cost * variable.value;
}

}  // namespace feedline::tsp
