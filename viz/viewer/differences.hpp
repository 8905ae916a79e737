#pragma once

#include <string>
#include <vector>

#include "viz/viewer/run.hpp"

namespace gputwin::viz {

/// Compares one figure of two runs.
struct Difference {
  std::string label;
  /// The result's key tells the unit.
  std::string key;
  double first = 0;
  double second = 0;

  /// Gives a text such as "+12%", or "new" where the first run has none.
  [[nodiscard]] std::string change() const;
};

/// Compares the headline figures that both results have.
std::vector<Difference> figure_differences(const Run& first, const Run& second);
/// Compares the mean GPU's time in each kind of span, and its idle time. The largest difference comes first.
std::vector<Difference> kind_differences(const LoadedTimeline& first, const LoadedTimeline& second);

}  // namespace gputwin::viz
