#pragma once

#include <string>
#include <vector>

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

// The summary and the page both show what follows.

/// The first row is the header.
using Cells = std::vector<std::vector<std::string>>;

struct ComparedPlan {
  std::string name;
  const study::Trial* trial = nullptr;
};

std::vector<ComparedPlan> compared_plans(const study::PlanReport& report, const study::PlanningProblem& problem);
std::string short_plan_text(const Plan& plan);
std::string objective_heading(const study::PlanReport& report, study::Objective objective);
std::string_view gain_title(study::Optimisation optimisation);

/// Gives the batch shares, the cuts and the GPUs. Pipelines that differ only in their GPUs share their rows.
Cells pipeline_cells(const Plan& plan, const Cluster& cluster, int most_rows);
/// The first and last columns hold text, and the others numbers. A plan that does not fit has no time or cost.
Cells comparison_cells(const study::PlanReport& report, const study::PlanningProblem& problem);
/// Says what was searched, and within which bounds.
std::string search_text(const study::PlanReport& report, const study::PlanningProblem& problem);
/// Says how to start the best plan. If its framework cannot, this says why, and how to start the best that it can.
std::string launch_advice(const study::PlanReport& report, const study::PlanningProblem& problem);

}  // namespace gputwin::cli
