#pragma once

#include <string>
#include <utility>
#include <vector>

#include "viz/digest.hpp"

namespace gputwin::viz {

/// This chart shows values over a time axis.
struct LineChart {
  struct Line {
    std::string name;
    /// The points are seconds and values, in order. Each value holds until the next.
    std::vector<std::pair<double, double>> points;
  };

  std::string title;
  std::vector<Line> lines;
  /// A logarithmic axis suits times that differ by orders of magnitude.
  bool logarithmic = false;
};

/// Each of these gives one HTML figure.
std::string chart_html(const BarChart& chart);
std::string chart_html(const LineChart& chart);

}  // namespace gputwin::viz
