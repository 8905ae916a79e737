// This is the only file that includes COIN-OR.

#include "workloads/jobs/scheduling/solvers.hpp"

#include <ClpSimplex.hpp>
#include <CoinPackedMatrix.hpp>

#include <algorithm>
#include <string>

#include "base/error.hpp"

namespace gputwin::inline workloads {
namespace {

using Items = std::vector<std::vector<KnapsackOption>>;

/// Uses dynamic programming over the room left in each sack. A state is that room, as a number in mixed radix.
std::vector<int> choose_exactly(const Items& items, const std::vector<int>& capacities) {
  std::vector<int> strides{1};
  for (const int capacity : capacities) strides.push_back(strides.back() * (capacity + 1));
  const int states = strides.back();
  std::vector<double> gains(states);
  std::vector<std::vector<int>> choices;
  for (const auto& options : items) {
    const std::vector<double> before = gains;
    std::vector<int>& chosen = choices.emplace_back(states, -1);
    for (int index = 0; index < std::ssize(options); ++index) {
      const KnapsackOption& option = options[index];
      const int step = option.size * strides[option.sack];
      for (int block = 0; block < states; block += strides[option.sack + 1]) {
        for (int state = block + step; state < block + strides[option.sack + 1]; ++state) {
          if (before[state - step] + option.gain <= gains[state]) continue;
          gains[state] = before[state - step] + option.gain;
          chosen[state] = index;
        }
      }
    }
  }
  std::vector<int> answer(items.size());
  int state = states - 1;
  for (auto item = std::ssize(items) - 1; item >= 0; --item) {
    const int index = choices[item][state];
    answer[item] = index;
    if (index >= 0) state -= items[item][index].size * strides[items[item][index].sack];
  }
  return answer;
}

std::vector<double> solve_relaxation(const Items& items, const std::vector<int>& capacities) {
  LinearProgram program;
  for (const int capacity : capacities) program.add_constraint(0, capacity);
  for (const auto& options : items) {
    const int at_most_one = program.add_constraint(0, 1);
    for (const KnapsackOption& option : options) {
      const int taken = program.add_variable(option.gain, 1);
      program.add_term(at_most_one, taken, 1);
      program.add_term(option.sack, taken, option.size);
    }
  }
  return program.maximize();
}

/// Gives an item the best option that fits in what is left and what it has.
void improve(const std::vector<KnapsackOption>& options, int& chosen, std::vector<int>& room) {
  if (chosen >= 0) room[options[chosen].sack] += options[chosen].size;
  for (int index = 0; index < std::ssize(options); ++index) {
    const KnapsackOption& option = options[index];
    if (option.size <= room[option.sack] && option.gain > (chosen < 0 ? 0 : options[chosen].gain)) chosen = index;
  }
  if (chosen >= 0) room[options[chosen].sack] -= options[chosen].size;
}

std::vector<int> choose_by_rounding(const Items& items, std::vector<int> room) {
  const std::vector<double> values = solve_relaxation(items, room);
  std::vector<int> answer(items.size(), -1);
  auto value = values.begin();
  for (std::size_t item = 0; item < items.size(); ++item) {
    for (int index = 0; index < std::ssize(items[item]); ++index, ++value) {
      const KnapsackOption& option = items[item][index];
      if (*value < 1 - 1e-6 || option.size > room[option.sack]) continue;
      answer[item] = index;
      room[option.sack] -= option.size;
    }
  }
  for (const bool served : {false, true}) {
    for (std::size_t item = 0; item < items.size(); ++item) {
      if ((answer[item] >= 0) == served) improve(items[item], answer[item], room);
    }
  }
  return answer;
}

}  // namespace

int LinearProgram::add_variable(double gain, double most) {
  gains_.push_back(gain);
  least_values_.push_back(0);
  most_values_.push_back(most);
  return static_cast<int>(gains_.size()) - 1;
}

int LinearProgram::add_constraint(double least, double most) {
  least_sums_.push_back(least);
  most_sums_.push_back(most);
  return static_cast<int>(least_sums_.size()) - 1;
}

void LinearProgram::add_term(int constraint, int variable, double coefficient) {
  term_constraints_.push_back(constraint);
  term_variables_.push_back(variable);
  coefficients_.push_back(coefficient);
}

void LinearProgram::set_variable(int variable, double gain, double least, double most) {
  gains_[variable] = gain;
  least_values_[variable] = least;
  most_values_[variable] = most;
}

std::vector<double> LinearProgram::maximize() const {
  CoinPackedMatrix matrix(true, term_constraints_.data(), term_variables_.data(), coefficients_.data(),
                          static_cast<int>(coefficients_.size()));
  matrix.setDimensions(static_cast<int>(least_sums_.size()), static_cast<int>(gains_.size()));
  ClpSimplex solver;
  solver.setLogLevel(0);
  solver.loadProblem(matrix, least_values_.data(), most_values_.data(), gains_.data(), least_sums_.data(),
                     most_sums_.data());
  solver.setOptimizationDirection(-1);
  solver.dual();
  if (!solver.isProvenOptimal()) solver.primal();
  if (!solver.isProvenOptimal()) {
    throw SimulationError("Clp could not solve a policy's linear program; its status is " +
                          std::to_string(solver.status()));
  }
  return {solver.primalColumnSolution(), solver.primalColumnSolution() + gains_.size()};
}

std::vector<int> choose_options(const Items& items, std::vector<int> capacities) {
  constexpr double most_steps = 1e6;
  std::vector<int> room = capacities;
  std::vector<int> best(items.size(), -1);
  double steps = 0;
  for (std::size_t item = 0; item < items.size(); ++item) {
    std::vector<int> all = capacities;
    improve(items[item], best[item], all);
    if (best[item] >= 0) room[items[item][best[item]].sack] -= items[item][best[item]].size;
    steps += static_cast<double>(items[item].size());
  }
  if (std::ranges::all_of(room, [](int left) { return left >= 0; })) return best;
  for (const int capacity : capacities) steps *= capacity + 1;
  return steps <= most_steps ? choose_exactly(items, capacities) : choose_by_rounding(items, std::move(capacities));
}

}  // namespace gputwin::inline workloads
