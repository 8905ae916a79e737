#include "base/io/version.hpp"
#include "formats/result_format.hpp"
#include "study/launch/report.hpp"
#include "study/plan/report.hpp"
#include "workloads/training/format/plan_format.hpp"

namespace gputwin::study {
namespace {

Json write_metrics(const PlanMetrics& metrics) {
  const WholeRun run = metrics.run.value_or(WholeRun{});
  return Json::object({{"step_time_s", metrics.step_time.value()},
                       {"gpus", metrics.gpus},
                       {"fits", !metrics.lacking.positive()},
                       {"keeps_memory_margin", metrics.fits()},
                       {"peak_memory_bytes", metrics.peak_memory.value()},
                       {"memory_shortfall_bytes", metrics.lacking.value()},
                       {"energy_j", metrics.energy.value()},
                       {"step_cost", metrics.price_per_hour ? Json(metrics.cost_of(metrics.step_time)) : Json()},
                       {"total_time_s", metrics.run ? Json(run.time.value()) : Json()},
                       {"total_energy_j", metrics.run ? Json(run.energy.value()) : Json()},
                       {"total_cost", run.cost}});
}

Json write_trial(const std::optional<Trial>& trial, const PlanningProblem& problem, bool with_launch = false) {
  if (!trial) return {};
  Json json = write_metrics(trial->metrics);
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
    gains.push(write_metrics(gain.trial.metrics).set("optimisation", name_of(gain.optimisation)));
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
