#include "cli/reports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/plan_summary.hpp"
#include "cli/sweep_summary.hpp"
#include "core/io/figure_text.hpp"
#include "core/io/quantity_text.hpp"
#include "core/io/text_table.hpp"
#include "study/plan/findings.hpp"

namespace gputwin {
namespace {

using viz::BarChart;

BarChart::Bar bar_of(std::string label, const Figures& figures, double value) {
  return {.label = std::move(label),
          .values = {value},
          .remark = figures.fits() ? counted(figures.gpus, "GPU") : "DOES NOT FIT"};
}

BarChart metric_chart(const Comparison& comparison, const std::string& key) {
  BarChart chart{figure_label(key), key, {key}};
  const std::vector<std::string> names = short_names(comparison.axes);
  for (const ComparisonRow& row : comparison.rows) {
    const auto found = row.metrics.find(key);
    if (found == row.metrics.end()) continue;
    BarChart::Bar bar{.values = {found->second.mean}, .margin = found->second.margin};
    for (std::size_t axis = 0; axis < names.size(); ++axis)
      bar.label += fmt::format("{}{} {}", axis == 0 ? "" : ", ", names[axis], row.labels[axis]);
    if (const auto fits = row.metrics.find("fits"); fits != row.metrics.end() && fits->second.mean < 1)
      bar.remark = "DOES NOT FIT";
    chart.bars.push_back(std::move(bar));
  }
  // A long list is cut short, so the best go first.
  if (constexpr std::size_t many = 24; chart.bars.size() > many)
    std::ranges::sort(chart.bars, {},
                      [&](const BarChart::Bar& bar) { return is_time_key(key) ? bar.total() : -bar.total(); });
  return chart;
}

BarChart paired_chart(std::string title, const std::vector<Verdict::Line>& lines) {
  BarChart chart{.title = std::move(title), .key = "time_s", .parts = {"predicted", "measured"}, .stacked = false};
  for (const Verdict::Line& line : lines) {
    chart.bars.push_back({.label = line.name,
                          .values = {line.predicted.value(), line.measured.value()},
                          .remark = line.measured.positive() ? fmt::format("{:+.1f}%", 100 * line.error()) : ""});
  }
  return chart;
}

}  // namespace

viz::Page plan_page(const PlanReport& report, const PlanningProblem& problem) {
  const Objective objective = report.goal.objective;
  viz::Page page(problem.scenario.name, fmt::format("Search for the plan of least {}", name_of(objective)));
  page.add_verdict("Best plan", short_plan_text(report.best().plan));
  page.add_list(findings_of(report, problem));
  page.add_list(warnings_of(report, problem), true);
  page.add_heading("Plans compared");
  BarChart steps{"Step time", "time_s", {"step"}};
  BarChart goals{objective_heading(report), objective == Objective::energy ? "energy_j" : "cost", {"objective"}};
  std::vector<std::vector<std::string>> table{{"", "Plan"}};
  for (const auto& [name, trial] : contenders(report, problem)) {
    steps.bars.push_back(bar_of(name, trial->figures, trial->figures.step_time.value()));
    goals.bars.push_back(bar_of(name, trial->figures, objective_value(trial->figures, objective)));
    table.push_back({name, short_plan_text(trial->plan)});
  }
  steps.bars.push_back(
      {.label = "Ideal bound", .values = {report.ideal_step_time.value()}, .remark = "every GPU always computing"});
  if (objective != Objective::time) page.add_chart(goals);
  page.add_chart(steps);
  page.add_table(table);
  if (report.baseline && !report.gains.empty()) {
    BarChart gains{"Step time as each optimisation is added", "time_s", {"step"}};
    gains.bars.push_back(
        bar_of("Best equal split", report.baseline->figures, report.baseline->figures.step_time.value()));
    for (const auto& [freedom, trial] : report.gains)
      gains.bars.push_back(
          bar_of(fmt::format("+ {}", name_of(freedom)), trial.figures, trial.figures.step_time.value()));
    page.add_chart(gains);
  }
  page.add_heading("The best plan");
  return page;
}

viz::Page sweep_page(const std::string& name, const Comparison& comparison, const std::vector<std::string>& warnings) {
  constexpr std::size_t most_charts = 12;
  viz::Page page(name, fmt::format("Sweep of {}", counted(static_cast<double>(comparison.rows.size()), "variant")));
  page.add_list(comparison.warnings, true);
  page.add_list(warnings, true);
  page.add_table(comparison_cells(comparison));
  page.add_heading("Variants compared");
  for (const std::string& key : std::span(comparison.shown).first(std::min(most_charts, comparison.shown.size()))) {
    if (key != "fits") page.add_chart(metric_chart(comparison, key));
  }
  return page;
}

viz::Page validation_page(const std::string& name, const Verdict& verdict, double tolerance) {
  viz::Page page(name, fmt::format("Predicted against measured {}", verdict.whole.name));
  page.add_figures({{"Predicted", "time_s", verdict.whole.predicted.value()},
                    {"Measured", "time_s", verdict.whole.measured.value()}});
  page.add_verdict("Error", fmt::format("{:+.1f}%, {} the tolerance of {:g}%", 100 * verdict.whole.error(),
                                        within(verdict, tolerance) ? "within" : "OUTSIDE", 100 * tolerance));
  page.add_verdict("The largest difference", verdict.cause);
  page.add_list(verdict.warnings, true);
  page.add_chart(paired_chart("The whole", {verdict.whole}));
  page.add_chart(paired_chart("Its parts", verdict.by_kind));
  page.add_chart(paired_chart("Time in kernels", verdict.by_rank));
  return page;
}

}  // namespace gputwin
