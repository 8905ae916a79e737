#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/io/field.hpp"

namespace gputwin::viz {

struct BarChart {
  struct Bar {
    std::string label;
    /// By part.
    std::vector<double> values;
    /// A line across the bar, such as a GPU's memory.
    std::optional<double> limit;
    /// Half the width of a confidence interval.
    std::optional<double> margin;
    /// Follows the value.
    std::string remark;

    [[nodiscard]] double total() const;
  };

  std::string title;
  /// A result key with the unit of the values.
  std::string key;
  std::vector<std::string> parts;
  std::vector<Bar> bars;
  /// The parts add up, or else lie side by side.
  bool stacked = true;

  /// What the full width stands for; above zero.
  [[nodiscard]] double scale() const;
  [[nodiscard]] bool uses(std::size_t part) const;
};

/// What the viewer and the report say of a result, simulated or measured.
struct Digest {
  struct Figure {
    std::string label;
    std::string key;
    double value = 0;
    std::string remark;
    /// Such as a count of zero: worth showing only beside a run where it differs.
    bool is_usual = false;
  };

  std::string name;
  /// Such as "Simulated training step".
  std::string kind;
  bool measured = false;
  std::vector<Figure> figures;
  std::string bottleneck;
  std::vector<BarChart> charts;
  std::vector<std::string> warnings;
  std::vector<std::string> unvalidated;
  std::vector<std::string> assumed;
  /// This says what does not fit in memory. Such a simulated step has no figures or charts of time.
  std::string misfit;
};

/// Of a result.json.
Digest digest_of(const Field& result);
/// Nothing where the key is absent or null.
std::optional<double> figure_at(const Field& object, std::string_view key);
double number_in(const Field& field);

}  // namespace gputwin::viz
