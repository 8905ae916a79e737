#include <fmt/format.h>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "cli/description.hpp"
#include "cli/plan_report.hpp"
#include "formats/summary.hpp"
#include "study/plan/report.hpp"

namespace gputwin::cli {
namespace {

std::string table_text(std::string_view alignment, const Cells& cells) {
  TextTable table(alignment);
  for (const auto& row : cells) table.add(row);
  return table.text();
}

std::string comparison_table(const study::PlanReport& report, const study::PlanningProblem& problem) {
  const Cells cells = comparison_cells(report, problem);
  return table_text("l" + std::string(cells.front().size() - 2, 'r') + "l", cells);
}

std::string gains_table(const study::PlanReport& report) {
  const study::Objective objective = report.goal.objective;
  if (!report.baseline || report.gains.empty() || !report.has_answer()) return "";
  const auto value_of = [&](const study::PlanMetrics& metrics) { return objective_value(metrics, objective); };
  const auto text_of = [&](const study::PlanMetrics& metrics) {
    return metrics.fits() ? objective_text(metrics, objective) : "does not fit";
  };
  const study::PlanMetrics* before = &report.baseline->metrics;
  const double whole = before->fits() ? value_of(*before) - value_of(report.best().metrics) : 0;
  if (before->fits() && whole == 0) return "\nNothing beats the equal split.\n";
  TextTable table("lrr");
  table.add({"Where the gain comes from", objective_heading(report, objective), "Share of the gain"});
  table.add({"Equal split", text_of(*before)});
  for (const study::Gain& gain : report.gains) {
    const study::PlanMetrics& after = gain.trial.metrics;
    table.add({std::string(gain_title(gain.optimisation)), text_of(after),
               whole > 0 ? percent_text((value_of(*before) - value_of(after)) / whole) : ""});
    before = &after;
  }
  return "\n" + table.text();
}

}  // namespace

std::string summarize_plans(const study::PlanReport& report, const study::PlanningProblem& problem,
                            const Result& result) {
  constexpr int most_rows = 32;
  const Plan& best = report.best().plan;
  const std::string miss = why_no_answer(report, problem);
  std::string text = miss.empty() ? "" : printable(miss, miss.size()) + ".\n\nThe nearest plan\n\n";
  text += describe_workload(problem.with(best)) + "\n";
  text += table_text("rrrrrrl", pipeline_cells(best, problem.cluster(), most_rows)) + "\n";
  Result shown = result;
  shown.assumed = assumptions_of(problem, result);
  text += summarize(shown) + "\n";
  if (report.best().metrics.fits()) text += comparison_table(report, problem) + gains_table(report) + "\n";
  for (const std::string& finding : findings_of(report, problem)) text += finding + "\n";
  text += search_text(report, problem) + "\n";
  return report.has_answer() ? text + "\nTo launch the best plan\n" + launch_advice(report, problem) : text;
}

}  // namespace gputwin::cli
