#pragma once

#include <string>
#include <vector>

#include "study/plan/planner.hpp"

namespace gputwin::study {

/// The sentence says by how much the nearest plan misses the memory or the limits. It is empty if there is an answer.
std::string why_no_answer(const PlanReport& report, const PlanningProblem& problem);
/// These are about the search itself, such as that it was cut short.
std::vector<std::string> search_warnings(const PlanReport& report);

// In these two, `result` is the simulation of the best plan.

/// Lists the warnings of the result and of the search, and why there is no answer.
std::vector<std::string> warnings_of(const PlanReport& report, const PlanningProblem& problem, const Result& result);
/// Lists the result's assumptions, and after them those that only the choice among plans rests on.
std::vector<std::string> assumptions_of(const PlanningProblem& problem, const Result& result);

}  // namespace gputwin::study
