#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"

namespace gputwin::study {

/// A level is one position on an axis.
struct Level {
  std::string label;
  /// Each is KEY=VALUE, as for --set.
  std::vector<std::string> assignments;
};

/// An axis is a scenario key with its values, or the user's name for several keys that change together.
struct Axis {
  std::string name;
  std::vector<Level> levels;

  /// The levels of such an axis repeat one experiment, and are averaged.
  [[nodiscard]] bool repeats() const { return name == "seed"; }
};

struct Variant {
  /// There is one label for each axis.
  std::vector<std::string> labels;
  std::vector<std::string> assignments;
  /// The name depends only on the variant's own labels, so it stays the same when the matrix grows.
  std::string folder;
};

struct Matrix {
  std::filesystem::path scenario;
  /// These apply to every variant, before those of the axes.
  std::vector<std::string> assignments;
  std::vector<Axis> axes;
  /// A variant is left out if it has all the labels, by axis name, of one of these.
  std::vector<std::map<std::string, std::string>> exclusions;
  /// These result keys are compared. If there are none, the workload's main figures are.
  std::vector<std::string> metrics;

  /// Adds the axis, or replaces one of the same name.
  void set_axis(Axis axis);
  /// Says which limit the matrix passes, and the fix. The text is empty if it passes none.
  [[nodiscard]] std::string size_problem() const;
  /// The last axis varies fastest, but seeds faster still.
  [[nodiscard]] std::vector<Variant> variants() const;
};

inline constexpr int most_variants = limits::sweep_variants;

/// Reads KEY=A,B,... as --vary takes it. Commas inside brackets or quotes do not separate, and 1..4 stands for 1,2,3,4.
Axis parse_axis(std::string_view text);
/// Gives an axis of the seeds 1 to `count`.
Axis seed_axis(int count);
/// Says why these levels cannot make an axis, and the fix. The text is empty if they can.
std::string axis_problem(const Axis& axis);

/// Gives sixteen hexadecimal digits that change with the text.
std::string digest_of(std::string_view text);

/// Reads a matrix file, which has the key "scenario". A scenario's own file gives a matrix with no axis yet.
Matrix load_matrix(const std::filesystem::path& path);

}  // namespace gputwin::study
