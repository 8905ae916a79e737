#pragma once

#include "study/plan/planner.hpp"
#include "viz/report/page.hpp"

namespace gputwin::cli {

/// Starts the report of a search that has an answer, for a reader who has no other file. `result` is the simulation of
/// the best plan, whose own report continues the page.
viz::Page plan_page(const study::PlanReport& report, const study::PlanningProblem& problem, const Result& result);

}  // namespace gputwin::cli
