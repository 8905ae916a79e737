#pragma once

#include "base/io/json.hpp"
#include "study/plan/planner.hpp"

namespace gputwin::study {

/// `result` is the simulation of the best plan.
Json write_plan_report(const PlanReport& report, const PlanningProblem& problem, const Result& result);

}  // namespace gputwin::study
