#pragma once

#include <string>

#include "study/plan/planner.hpp"
#include "viz/report/page.hpp"

namespace gputwin::cli {

// In these two, `result` is the simulation of the best plan.

/// Gives a planner's report as people read it.
std::string summarize_plans(const study::PlanReport& report, const study::PlanningProblem& problem,
                            const Result& result);
/// Starts the page of a search that has an answer, for a reader who has no other file. The result's own report
/// continues the page.
viz::Page plan_page(const study::PlanReport& report, const study::PlanningProblem& problem, const Result& result);

}  // namespace gputwin::cli
