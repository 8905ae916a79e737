#include <fmt/format.h>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "cli/description.hpp"
#include "cli/plan_report.hpp"
#include "study/plan/report.hpp"

namespace gputwin::cli {
namespace {

using viz::BarChart;

std::string answer_text(const study::Trial& best) {
  const study::PlanMetrics& metrics = best.metrics;
  std::string text = fmt::format("{}, on {} under {}. A step takes {}", short_plan_text(best.plan),
                                 counted(metrics.gpus, "GPU"), best.framework, to_text(metrics.step_time));
  if (metrics.run) {
    text += fmt::format(", and the run of {} takes {}", counted(static_cast<double>(metrics.run->steps), "step"),
                        to_text(metrics.run->time));
  }
  if (metrics.price_per_hour) text += ", at a cost of " + objective_text(metrics, study::Objective::cost);
  return fmt::format("{}. It fills {} of the tightest GPU's memory.", text, percent_text(metrics.fullness));
}

/// A plan that does not fit gets no bar.
void add_bar(BarChart& chart, std::string label, const study::PlanMetrics& metrics, double value) {
  if (!metrics.fits()) return;
  chart.bars.push_back({.label = std::move(label), .values = {value}, .remark = counted(metrics.gpus, "GPU")});
}

void add_comparison(const study::PlanReport& report, const study::PlanningProblem& problem, viz::Page& page) {
  const study::Objective objective = report.goal.objective;
  BarChart steps{"Step time", "time_s", {"step"}};
  BarChart goals{
      objective_heading(report, objective), objective == study::Objective::energy ? "energy_j" : "cost", {"objective"}};
  for (const auto& [name, trial] : compared_plans(report, problem)) {
    add_bar(steps, name, trial->metrics, trial->metrics.step_time.value());
    add_bar(goals, name, trial->metrics, objective_value(trial->metrics, objective));
  }
  steps.bars.push_back(
      {.label = "Ideal bound", .values = {report.ideal_step_time.value()}, .remark = "every GPU always computing"});
  page.add_table(comparison_cells(report, problem));
  if (objective != study::Objective::time) page.add_chart(goals);
  page.add_chart(steps);
}

void add_gains(const study::PlanReport& report, viz::Page& page) {
  if (!report.baseline || report.gains.empty()) return;
  BarChart chart{"Step time as each optimisation is added", "time_s", {"step"}};
  add_bar(chart, "Best equal split", report.baseline->metrics, report.baseline->metrics.step_time.value());
  for (const auto& [optimisation, trial] : report.gains) {
    add_bar(chart, std::string(gain_title(optimisation)), trial.metrics, trial.metrics.step_time.value());
  }
  page.add_chart(chart);
}

/// Adds only what the search assumed, as the report of the run lists the result's own assumptions.
void add_assumptions_of_search(const study::PlanningProblem& problem, const Result& result, viz::Page& page) {
  std::vector<std::string> assumed = assumptions_of(problem, result);
  assumed.erase(assumed.begin(), assumed.begin() + std::ssize(result.assumed));
  if (!assumed.empty()) page.add_heading("Assumed in the search");
  page.add_list(assumed);
}

}  // namespace

viz::Page plan_page(const study::PlanReport& report, const study::PlanningProblem& problem, const Result& result) {
  constexpr int most_rows = 256;
  const Plan& best = report.best().plan;
  viz::Page page(problem.scenario.name, fmt::format("Search for the plan of least {}", name_of(report.goal.objective)));
  page.add_verdict("Best plan", answer_text(report.best()));
  page.add_list(findings_of(report, problem));
  page.add_list(search_warnings(report), true);

  Scenario unnamed = problem.with(best);
  unnamed.name.clear();
  page.add_heading("The job");
  page.add_preformatted(describe_workload(unnamed));
  page.add_heading("The cluster");
  page.add_preformatted(describe_cluster(problem.cluster()));
  page.add_heading("Batch shares and layer cuts");
  page.add_table(pipeline_cells(best, problem.cluster(), most_rows));
  page.add_heading("To launch it");
  page.add_preformatted(launch_advice(report, problem));

  page.add_heading("Plans compared");
  add_comparison(report, problem, page);
  add_gains(report, page);
  page.add_list({search_text(report, problem)});
  add_assumptions_of_search(problem, result, page);
  page.add_heading("The best plan, simulated");
  return page;
}

}  // namespace gputwin::cli
