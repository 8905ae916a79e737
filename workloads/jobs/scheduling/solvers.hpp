#pragma once

#include <limits>
#include <vector>

namespace gputwin::inline workloads {

/// The program's variables are not negative. COIN-OR's Clp solves it.
class LinearProgram {
 public:
  static constexpr double unbounded = std::numeric_limits<double>::max();

  /// Each returns the position of what it adds.
  int add_variable(double gain, double most = unbounded);
  int add_constraint(double least, double most);
  void add_term(int constraint, int variable, double coefficient);
  void set_variable(int variable, double gain, double least, double most = unbounded);

  /// Gives the values with the largest sum of gains. The program must be feasible and bounded.
  [[nodiscard]] std::vector<double> maximize() const;

 private:
  std::vector<double> gains_;
  std::vector<double> least_values_;
  std::vector<double> most_values_;
  std::vector<double> least_sums_;
  std::vector<double> most_sums_;
  std::vector<int> term_constraints_;
  std::vector<int> term_variables_;
  std::vector<double> coefficients_;
};

/// An option serves an item with so much of one sack, for so much gain.
struct KnapsackOption {
  int sack = 0;
  int size = 1;
  double gain = 0;
};

/// Solves the multiple-choice knapsack problem: it takes at most one option for each item, within every sack's
/// capacity, for the largest gain. Gives the position of each item's option, or -1. It is exact where the capacities
/// are small; otherwise the linear relaxation is rounded, which loses at most one item for each sack.
std::vector<int> choose_options(const std::vector<std::vector<KnapsackOption>>& items, std::vector<int> capacities);

}  // namespace gputwin::inline workloads
