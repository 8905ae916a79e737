#pragma once

#include <string>

#include "study/plan/planner.hpp"
#include "study/sweep/comparison.hpp"
#include "study/validation/comparison.hpp"
#include "viz/report/page.hpp"

namespace gputwin {

// The report.html of each study.

/// The best plan's own run follows it.
viz::Page plan_page(const PlanReport& report, const PlanningProblem& problem);
viz::Page sweep_page(const std::string& name, const Comparison& comparison, const std::vector<std::string>& warnings);
viz::Page validation_page(const std::string& name, const Verdict& verdict, double tolerance);

}  // namespace gputwin
