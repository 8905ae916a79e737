// This is the only file that includes COIN-OR.

#include "workloads/jobs/scheduling/linear_program.hpp"

#include <ClpSimplex.hpp>
#include <CoinPackedMatrix.hpp>

#include <string>

#include "base/error.hpp"

namespace gputwin::inline workloads {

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

}  // namespace gputwin::inline workloads
