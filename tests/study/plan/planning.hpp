#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "study/plan/planner.hpp"

namespace gputwin::study {

/// Reads a scenario as `gputwin plan` does.
PlanningProblem problem_of(std::string_view json, const std::vector<std::string>& overrides = {});

/// Lists every valid plan that keeps the keys given, without the planner's help: every choice of GPUs, grouping into
/// stages and pipelines, cut, batch share, microbatch and option.
std::vector<Plan> every_plan(const PlanningProblem& problem);

/// Simulates the plans that fit, but for those whose own work already takes longer than the fastest so far.
std::optional<Trial> fastest_of(const PlanningProblem& problem, const std::vector<Plan>& plans);

}  // namespace gputwin::study
