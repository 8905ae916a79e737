#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/io/json.hpp"
#include "base/units.hpp"

namespace gputwin::study {

/// A prediction beside a measurement.
struct Verdict {
  struct Line {
    std::string name;
    Seconds predicted;
    Seconds measured;

    /// Relative to the measurement, which must not be zero.
    [[nodiscard]] double error() const { return predicted / measured - 1; }
    [[nodiscard]] Seconds gap() const { return std::max(predicted - measured, measured - predicted); }
  };

  Line whole;
  /// Of a step, the mean GPU's time in each kind of operation; of collectives, each size; of jobs, other figures.
  std::vector<Line> by_kind;
  /// The time in kernels.
  std::vector<Line> by_rank;
  /// A sentence on the largest cause of the difference; empty where the measurement has no parts.
  std::string cause;
  std::vector<std::string> warnings;
  /// What the prediction rests on and nobody stated.
  std::vector<std::string> assumed;
};

Json write_verdict(const Verdict& verdict, double tolerance);
bool within(const Verdict& verdict, double tolerance);

}  // namespace gputwin::study
