#pragma once

#include <string>
#include <vector>

#include "base/io/json.hpp"
#include "base/units.hpp"

namespace gputwin::inline workloads {

/// This says how far a prediction can be trusted.
struct Confidence {
  /// The true time over the predicted one lay between these in nine of ten comparable measurements.
  double low = 1;
  double high = 1;
  /// These phrases name the ways in which the scenario lies outside what was measured.
  std::vector<std::string> unvalidated;
  /// The true peak memory over the predicted one lay between these.
  double memory_low = 1;
  double memory_high = 1;

  [[nodiscard]] Json range_json(Seconds time) const;
  [[nodiscard]] std::string range_text(Seconds time) const;
};

/// A measurement is repeated at least once, and its repeats say how far it can be trusted.
struct Repeats {
  std::vector<Seconds> times;

  /// Gives the lower of the two middle times where their number is even, so that it is the time of one repeat.
  [[nodiscard]] Seconds median() const;
  [[nodiscard]] Seconds least() const;
  [[nodiscard]] Seconds most() const;
  /// Gives (third quartile - first quartile) / 2 / median.
  [[nodiscard]] double spread() const;
  [[nodiscard]] Json range_json() const;
  [[nodiscard]] Json json() const;
};

}  // namespace gputwin::inline workloads
