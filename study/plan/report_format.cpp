#include "study/plan/report_format.hpp"

#include "base/io/version.hpp"
#include "formats/result_format.hpp"
#include "study/launch/launch_report.hpp"
#include "study/plan/caveats.hpp"
#include "study/plan/findings.hpp"
#include "workloads/training/format/plan_format.hpp"

namespace gputwin::study {
namespace {

Json write_figures(const Figures& figures) {
  const WholeRun run = figures.run.value_or(WholeRun{});
  const auto price = figures.price_per_hour;
  return Json::object({{"step_time_s", figures.step_time.value()},
                       {"gpus", figures.gpus},
                       {"fits", !figures.lacking.positive()},
                       {"keeps_memory_margin", figures.fits()},
                       {"peak_memory_bytes", figures.peak_memory.value()},
                       {"memory_shortfall_bytes", figures.lacking.value()},
                       {"energy_j", figures.energy.value()},
                       {"step_cost", price ? Json(*price * (figures.step_time / hours(1))) : Json()},
                       {"total_time_s", figures.run ? Json(run.time.value()) : Json()},
                       {"total_energy_j", figures.run ? Json(run.energy.value()) : Json()},
                       {"total_cost", run.cost}});
}

Json write_trial(const std::optional<Trial>& trial, const PlanningProblem& problem, bool with_launch = false) {
  if (!trial) return {};
  Json json = write_figures(trial->figures);
  json.set("framework", trial->framework);
  json.set("micro_batch", trial->plan.pipelines.front().micro_batch);
  json.set("plan", write_plan(trial->plan, problem.cluster()));
  if (with_launch) json.set("launch", write_launch(problem.with(trial->plan)));
  return json;
}

}  // namespace

Json write_plan_report(const PlanReport& report, const PlanningProblem& problem, const Result& result) {
  Json top = Json::array();
  for (const Trial& trial : report.top) top.push(write_trial(trial, problem));
  Json gains = Json::array();
  for (const Gain& gain : report.gains) {
    gains.push(write_figures(gain.trial.figures).set("optimisation", name_of(gain.freedom)));
  }
  return Json::object({{"version", result_version},
                       {"name", problem.scenario.name},
                       {"objective", name_of(report.goal.objective)},
                       {"fixed_keys", problem.given.names},
                       {"best", write_trial(report.best(), problem, true)},
                       {"baseline", write_trial(report.baseline, problem)},
                       {"fastest_type", problem.cluster().gpu_types[report.fastest_type].name},
                       {"fastest_type_alone", write_trial(report.fastest_alone, problem)},
                       {"launchable", write_trial(report.launchable, problem, true)},
                       {"unrestricted", write_trial(report.unrestricted, problem)},
                       {"memory_margin", problem.memory_margin},
                       {"ideal_step_time_s", report.ideal_step_time.value()},
                       {"within_limits", report.within_limits},
                       {"top", top},
                       {"gains", gains},
                       {"findings", findings_of(report, problem)},
                       {"search", Json::object({{"layouts_estimated", report.layouts_estimated},
                                                {"plans_simulated", report.plans_simulated},
                                                {"cut_short", report.cut_short}})},
                       {"result", write_result(result)},
                       {"assumed", assumptions_of(problem, result)},
                       {"warnings", warnings_of(report, problem, result)}});
}

}  // namespace gputwin::study
