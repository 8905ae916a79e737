#pragma once

#include <string>
#include <vector>

#include "viz/viewer/run.hpp"

namespace gputwin::viz {

/// One figure of two runs.
struct Difference {
  std::string label;
  /// A result key with its unit.
  std::string key;
  double first = 0;
  double second = 0;

  /// "+12%", or "new" where the first run has none.
  [[nodiscard]] std::string change() const;
};

/// The headline figures that both results have.
std::vector<Difference> figure_differences(const Run& first, const Run& second);
/// The time of the mean GPU in each kind of span, and idle; the largest difference first.
std::vector<Difference> kind_differences(const LoadedTimeline& first, const LoadedTimeline& second);

}  // namespace gputwin::viz
