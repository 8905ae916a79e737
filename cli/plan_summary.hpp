#pragma once

#include <string>

#include "study/plan/planner.hpp"

namespace gputwin::cli {

/// A planner's report as people read it. `result` is the simulation of the best plan.
std::string summarize_plans(const study::PlanReport& report, const study::PlanningProblem& problem,
                            const Result& result);

}  // namespace gputwin::cli
