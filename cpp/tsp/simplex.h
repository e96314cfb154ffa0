// A dual simplex method for small, sparse linear programs that grow and shrink between solves.
// It keeps the inverse of the basis explicitly, which is sparse in practice. Nothing that it
// computes is trusted: its duals are only a proposal, from which relaxation.h derives an exact
// bound.
#pragma once

#include "instance.h"

namespace feedline::tsp {

struct Entry {
  int index;
  float value;
};

// Minimises cost * x subject to rows `a * x = limit` or `0 <= a * x <= limit`, and bounds on x.
// A row's slack is a variable like the others. Variables keep their numbers; rows do not.
class Simplex {
 public:
  enum class Status { kOptimal, kAboveCutoff, kUnfinished };

  struct Variable {
    double cost, lower, upper, value, reduced_cost;
    int place;  // in the basis, or -1
  };

  // All that a solve changes, to be copied before a trial and put back after it.
  struct State {
    std::vector<Variable> variables;
    std::vector<int> basis;
    std::vector<double> inverse;  // [row, place]
    std::vector<double> weights;  // steepest edge: squared norm of each place in `inverse`
    std::vector<double> ray;      // added to the duals, where the rows cannot be met
    double objective = 0;
    int pivots = 0;  // since the last refresh
  } state;

  // The entries that may still be read or written. Once none are left, `solve` is unfinished.
  double work_left = INFINITY;

  Simplex(int rows, int variables, double tolerance);

  int add_variable(double cost, std::span<const Entry> rows);  // between 0 and 1
  void add_row(std::span<const Entry> variables, double limit, bool equality);
  void remove_row(int row);                             // its slack must be in the basis
  void remove_variables(std::span<const int> removed);  // they must be 0 and not in the basis
  void set_bounds(int variable, double lower, double upper);

  Status solve(double cutoff, int most_pivots, Deadline& deadline);
  void refresh();  // recomputes everything from the basis, which clears rounding errors

  int rows() const { return static_cast<int>(rows_.size()); }
  int slack_of(int row) const { return rows_[row].slack; }
  const Variable& slack(int row) const { return state.variables[rows_[row].slack]; }
  double dual(int row) const {
    return (state.ray.empty() ? 0 : state.ray[row]) - slack(row).reduced_cost;
  }

 private:
  struct Row {
    std::vector<Entry> entries;
    double limit;
    int slack;
  };
  struct Term {
    int index;
    double value;
  };

  double* inverse(int row) { return &state.inverse[size_t(row) * stride_]; }
  int new_variable(Variable variable);
  int leaving_place() const;
  bool pivot(int place, double cutoff);
  void load_row(int place);
  void load_column(int variable);
  void shift(int variable, double change);
  void settle(int variable);
  void replace(int place, int variable);

  std::vector<Row> rows_;
  std::vector<std::vector<Entry>> columns_;
  std::vector<int> unused_;
  int stride_;
  double tolerance_;  // of reduced costs
  // Scratch: a row of the inverse, and a row and a column of the tableau.
  std::vector<Term> inverse_row_, row_, column_, candidates_;
  std::vector<double> sums_;
};

}  // namespace feedline::tsp
