#include "cli/plan_summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "cli/description.hpp"
#include "cli/launch_text.hpp"
#include "cli/summary.hpp"
#include "core/io/quantity_text.hpp"
#include "core/io/text_table.hpp"
#include "study/plan/findings.hpp"
#include "study/plan/traits.hpp"

namespace gputwin {
namespace {

/// "2", or "1-4".
std::string span_text(const std::set<int>& values) {
  return values.size() == 1 ? std::to_string(*values.begin()) : fmt::format("{}-{}", *values.begin(), *values.rbegin());
}

/// Pipelines that differ only in which GPUs they have share their rows.
std::string pipelines_table(const Plan& plan, const Cluster& cluster) {
  constexpr int most_rows = 32;
  std::map<std::vector<int>, std::size_t> known;
  std::vector<std::vector<const Pipeline*>> kinds;
  for (const Pipeline& pipeline : plan.pipelines) {
    std::vector key{pipeline.batch, pipeline.micro_batch};
    for (const Stage& stage : pipeline.stages) {
      key.insert(key.end(), {stage.layers, plan.tp_of(stage), cluster.gpus[stage.gpus.front()].type});
    }
    const auto [kind, is_new] = known.try_emplace(key, kinds.size());
    (is_new ? kinds.emplace_back() : kinds[kind->second]).push_back(&pipeline);
  }
  TextTable table("rrrrrrl");
  table.add({"Pipelines", "Batch of each", "Microbatch", "Stage", "Layers", "tp", "GPUs"});
  int shown = 0;
  for (int rows = 0; const auto& alike : kinds) {
    if (rows >= most_rows) break;
    const Pipeline& first = *alike.front();
    for (int stage = 0; stage < first.depth(); ++stage, ++rows) {
      std::vector<GpuId> gpus;
      for (const Pipeline* pipeline : alike) std::ranges::copy(pipeline->stages[stage].gpus, std::back_inserter(gpus));
      std::ranges::sort(gpus);
      const auto once = [&](auto value) { return stage == 0 ? std::to_string(value) : ""; };
      table.add({once(alike.size()), once(first.batch), once(first.micro_batch), std::to_string(stage),
                 std::to_string(first.stages[stage].layers), std::to_string(plan.tp_of(first.stages[stage])),
                 gpu_list(gpus, cluster)});
    }
    shown += static_cast<int>(alike.size());
  }
  return table.text() + (shown < plan.dp() ? fmt::format("and {}\n", counted(plan.dp() - shown, "more pipeline")) : "");
}

std::string objective_text(const Figures& figures, Objective objective) {
  const double value = objective_value(figures, objective);
  if (objective == Objective::cost) return value >= 100 ? grouped_text(value) : fmt::format("{:.3g}", value);
  return objective == Objective::time ? to_text(Seconds(value)) : to_text(Joules(value));
}

std::string comparison_table(const PlanReport& report, const PlanningProblem& problem) {
  const Objective objective = report.goal.objective;
  const Figures& best = report.best().figures;
  const bool own_column = objective != Objective::time || best.run;
  TextTable table(own_column ? "lrrrrl" : "lrrrl");
  const auto add_row = [&](std::vector<std::string> row) {
    if (!own_column) row.erase(row.begin() + 2);
    table.add(std::move(row));
  };
  const auto ratio_text = [](double value, double of) { return of > 0 ? fmt::format("{:.2f} x", value / of) : ""; };
  const auto add = [&](std::string name, const Trial& trial) {
    const Figures& figures = trial.figures;
    add_row({std::move(name), to_text(figures.step_time), objective_text(figures, objective),
             figures.fits() ? ratio_text(objective_value(figures, objective), objective_value(best, objective))
                            : to_text(figures.shortfall) + " short",
             grouped_text(figures.gpus), short_plan_text(trial.plan)});
  };
  add_row({"", "Step", objective_heading(report), "To best", "GPUs", "Plan"});
  for (const auto& [name, trial] : contenders(report, problem)) add(name, *trial);
  add_row({"Ideal bound", to_text(report.ideal_step_time), "",
           objective == Objective::time ? ratio_text(report.ideal_step_time.value(), best.step_time.value()) : "", "",
           "every GPU always computing"});
  return table.text();
}

std::string gains_table(const PlanReport& report) {
  constexpr auto titles = std::to_array({"+ batch shares", "+ layer cuts", "+ stage order and placement",
                                         "+ per-stage tp and depth", "+ leaving GPUs out"});
  const Objective objective = report.goal.objective;
  if (!report.baseline || report.gains.empty() || !report.best().figures.fits()) return "";
  const auto value_of = [&](const Figures& figures) { return objective_value(figures, objective); };
  const auto text_of = [&](const Figures& figures) {
    return figures.fits() ? objective_text(figures, objective) : "does not fit";
  };
  const Figures* before = &report.baseline->figures;
  const double whole = before->fits() ? value_of(*before) - value_of(report.best().figures) : 0;
  if (before->fits() && whole == 0) return "\nNothing beats the equal split.\n";
  TextTable table("lrr");
  table.add({"Where the gain comes from", objective_heading(report), "Share of the gain"});
  table.add({"Equal split", text_of(*before)});
  for (const Gain& gain : report.gains) {
    const Figures& after = gain.trial.figures;
    table.add({titles.at(static_cast<std::size_t>(gain.freedom)), text_of(after),
               whole > 0 ? percent_text((value_of(*before) - value_of(after)) / whole) : ""});
    before = &after;
  }
  return "\n" + table.text();
}

std::string search_text(const PlanReport& report, const PlanningProblem& problem) {
  const std::vector<std::string>& fixed = problem.given.names;
  return fmt::format("Estimated {} and simulated {}{}.\n", counted(report.layouts_estimated, "layout"),
                     counted(report.plans_simulated, "plan"),
                     fixed.empty() ? "" : fmt::format(", keeping the scenario's {}", fmt::join(fixed, ", ")));
}

}  // namespace

std::string short_plan_text(const Plan& plan) {
  std::set<int> tps;
  std::set<int> depths;
  std::set<int> batches;
  std::set<int> sizes;
  for (const Pipeline& pipeline : plan.pipelines) {
    for (const Stage& stage : pipeline.stages) tps.insert(plan.tp_of(stage));
    depths.insert(pipeline.depth());
    batches.insert(pipeline.batch);
    sizes.insert(pipeline.micro_batch);
  }
  std::string text = fmt::format("tp {}, pp {}, dp {}", span_text(tps), span_text(depths), plan.dp());
  const auto add = [&](bool applies, std::string_view phrase) { text += applies ? fmt::format(", {}", phrase) : ""; };
  add(plan.cp > 1, fmt::format("cp {}", plan.cp));
  add(plan.ep > 1, fmt::format("ep {}", plan.ep));
  add(batches.size() > 1, "batches " + span_text(batches));
  add(true, "micro " + span_text(sizes));
  add(plan.zero > 0, fmt::format("ZeRO {}", plan.zero));
  add(*depths.rbegin() > 1, name_of(plan.schedule));
  add(!traits_of(plan).even_cuts, "uneven cuts");
  add(plan.recompute != Recompute::none, fmt::format("{} recompute", name_of(plan.recompute)));
  return text;
}

std::string objective_heading(const PlanReport& report) {
  constexpr auto of_run = std::to_array({"Whole run", "Run's cost", "Run's energy"});
  constexpr auto of_step = std::to_array({"Step", "Step's cost", "Step's energy"});
  return (report.best().figures.run ? of_run : of_step).at(static_cast<std::size_t>(report.goal.objective));
}

std::vector<Contender> contenders(const PlanReport& report, const PlanningProblem& problem) {
  std::vector<Contender> all;
  all.reserve(report.top.size());
  for (const Trial& trial : report.top)
    all.push_back({all.empty() ? "Best" : fmt::format("No. {}", all.size() + 1), &trial});
  if (report.launchable)
    all.push_back({fmt::format("Best that {} runs", problem.training().framework.name), &*report.launchable});
  if (report.baseline) all.push_back({"Best equal split", &*report.baseline});
  if (report.fastest_alone)
    all.push_back({problem.cluster().gpu_types[report.fastest_type].name + " alone", &*report.fastest_alone});
  return all;
}

std::string summarize_plans(const PlanReport& report, const PlanningProblem& problem, const Result& result) {
  const Plan& best = report.best().plan;
  std::string text = describe_workload(problem.with(best)) + "\n" + pipelines_table(best, problem.cluster()) + "\n" +
                     summarize(result) + "\n" + comparison_table(report, problem) + gains_table(report) + "\n";
  for (const std::string& finding : findings_of(report, problem)) text += finding + "\n";
  text += search_text(report, problem);
  if (!report.best().figures.fits()) return text;
  text += "\nTo launch the best plan\n";
  for (std::size_t launcher = 0; launcher < launcher_names.size(); ++launcher) {
    text += launch_text(static_cast<Launcher>(launcher), best, problem);
  }
  const auto own = launcher_of(problem.training().framework);
  if (own && report.launchable && report.launchable->figures.fits()) {
    text +=
        fmt::format("\nTo launch the best that {} runs (--for {} chooses it)\n{}", problem.training().framework.name,
                    name_of(*own), launch_text(*own, report.launchable->plan, problem));
  }
  return text;
}

}  // namespace gputwin
