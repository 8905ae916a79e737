#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"

namespace gputwin::study {

/// One position on an axis.
struct Level {
  std::string label;
  /// Each is KEY=VALUE, as for --set.
  std::vector<std::string> assignments;
};

/// A scenario key and its values, or a name of the user's for several keys that change together.
struct Axis {
  std::string name;
  std::vector<Level> levels;

  /// Its levels are repeats of one experiment, and are averaged.
  [[nodiscard]] bool repeats() const { return name == "seed"; }
};

struct Variant {
  /// By axis.
  std::vector<std::string> labels;
  std::vector<std::string> assignments;
  /// Follows from its own labels alone, so it stays the same when the matrix grows.
  std::string folder;
};

struct Matrix {
  std::filesystem::path scenario;
  /// For every variant, before those of the axes.
  std::vector<std::string> assignments;
  std::vector<Axis> axes;
  /// A variant is left out if it has all the labels, by axis name, of one of these.
  std::vector<std::map<std::string, std::string>> exclusions;
  /// Result keys to compare; by default those that suit the workload.
  std::vector<std::string> metrics;

  /// Takes the place of an axis of the same name.
  void set_axis(Axis axis);
  /// Which limit it passes, with the mend; empty if none.
  [[nodiscard]] std::string size_problem() const;
  /// The last axis varies fastest, but seeds faster still.
  [[nodiscard]] std::vector<Variant> variants() const;
};

inline constexpr int most_variants = limits::sweep_variants;

/// KEY=A,B,... as --vary takes it. Commas inside brackets or quotes do not separate, and 1..4 stands for 1,2,3,4.
Axis parse_axis(std::string_view text);
/// The seeds 1 to `count`.
Axis seed_axis(int count);
/// Why these levels cannot make an axis, with the mend; empty if they can.
std::string axis_problem(const Axis& axis);

/// Sixteen hexadecimal digits that change with the text.
std::string digest_of(std::string_view text);

}  // namespace gputwin::study
