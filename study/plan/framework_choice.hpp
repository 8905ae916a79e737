#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "study/plan/planner.hpp"

namespace gputwin::study {

/// Loads the job once for each framework whose plans the request asks for, with that framework's own defaults.
/// Throws InputError if none of them can run it.
std::vector<PlanningProblem> load_problems(const std::filesystem::path& path, const std::vector<std::string>& overrides,
                                           const PlanRequest& request);

struct Planning {
  /// This is the job under the framework of the best plan.
  PlanningProblem problem;
  PlanReport report;
};

/// Searches each problem, and ranks the plans of all in one report.
Planning find_plans(const std::vector<PlanningProblem>& problems, const PlanRequest& request);

}  // namespace gputwin::study
