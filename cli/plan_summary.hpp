#pragma once

#include <string>

#include "study/plan/planner.hpp"

namespace gputwin {

/// A plan that a report compares with the others.
struct Contender {
  std::string name;
  const Trial* trial = nullptr;
};

std::vector<Contender> contenders(const PlanReport& report, const PlanningProblem& problem);
std::string short_plan_text(const Plan& plan);
std::string objective_heading(const PlanReport& report);

/// A planner's report as people read it. `result` is the simulation of the best plan.
std::string summarize_plans(const PlanReport& report, const PlanningProblem& problem, const Result& result);

}  // namespace gputwin
