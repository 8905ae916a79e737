#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "formats/scenario.hpp"

namespace gputwin::study {

/// The plan keys that a scenario gives. The planner keeps them.
struct GivenKeys {
  std::optional<int> tp;
  std::optional<int> cp;
  std::optional<int> pp;
  std::optional<int> dp;
  std::optional<int> ep;
  std::optional<int> zero;
  std::optional<int> virtual_stages;
  std::optional<int> micro_batch;
  std::optional<bool> sequence_parallel;
  std::optional<Schedule> schedule;
  std::optional<Recompute> recompute;
  /// Empty when not given.
  std::vector<int> stage_layers;
  std::vector<Pipeline> pipelines;
  /// As the file spells them.
  std::vector<std::string> names;
  /// Whether the framework was named, and is not just the default.
  bool framework = false;
};

/// A training job in want of a plan.
struct PlanningProblem {
  /// The file, for errors.
  std::string origin;
  /// Of its plan only the overlaps count.
  Scenario scenario;
  GivenKeys given;
  /// A plan leaves this share of each GPU's usable memory free, for the error of the prediction.
  double memory_margin = 0;

  [[nodiscard]] const Training& training() const { return std::get<Training>(scenario.workload); }
  [[nodiscard]] const Cluster& cluster() const { return scenario.cluster; }
  [[nodiscard]] Bytes memory_to_fill(Bytes usable) const { return usable * (1 - memory_margin); }
  /// The scenario that `run` takes.
  [[nodiscard]] Scenario with(const Plan& plan) const;
};

/// This is the least whole percentage with which the top of a plan's memory range still fits.
double usual_memory_margin();

/// Unlike `open_scenario`, this does not ask that the defaults make a valid plan. A `framework` replaces the
/// scenario's.
PlanningProblem load_problem(const std::filesystem::path& path, const std::vector<std::string>& overrides = {},
                             const std::optional<std::string>& framework = std::nullopt);

}  // namespace gputwin::study
