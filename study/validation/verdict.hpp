#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/io/json.hpp"
#include "base/units.hpp"

namespace gputwin::study {

/// A verdict sets a prediction beside a measurement.
struct Verdict {
  struct Line {
    std::string name;
    Seconds predicted;
    Seconds measured;

    /// The error is relative to the measurement, which must not be zero.
    [[nodiscard]] double error() const { return predicted / measured - 1; }
    [[nodiscard]] Seconds gap() const { return std::max(predicted - measured, measured - predicted); }
  };

  Line whole;
  /// A step is split into the mean GPU's kinds of operation, a collective into sizes, and jobs into wait and run.
  std::vector<Line> by_kind;
  /// These lines give each rank's time in kernels.
  std::vector<Line> by_rank;
  /// This sentence names the largest cause of the difference. It is empty where the measurement has no parts.
  std::string cause;
  std::vector<std::string> warnings;
  /// These sentences say what the prediction rests on and nobody stated.
  std::vector<std::string> assumed;
};

Json write_verdict(const Verdict& verdict, double tolerance);
bool within(const Verdict& verdict, double tolerance);

}  // namespace gputwin::study
