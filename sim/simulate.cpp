#include "sim/simulate.hpp"

#include "formats/assumed.hpp"
#include "sim/calibration_report.hpp"
#include "sim/jobs/simulate_jobs.hpp"
#include "sim/replay/simulate_replay.hpp"
#include "sim/simulate_collective.hpp"
#include "sim/training/simulate_training.hpp"

namespace gputwin {
namespace {

Simulation simulate_workload(const Scenario& scenario, const SimulationOptions& options) {
  if (const auto* training = std::get_if<Training>(&scenario.workload))
    return sim::simulate_training(scenario, *training, options);
  if (const auto* jobs = std::get_if<JobList>(&scenario.workload)) return sim::simulate_jobs(scenario, *jobs, options);
  if (const auto* replay = std::get_if<TraceReplay>(&scenario.workload))
    return sim::simulate_replay(scenario, *replay, options);
  return sim::simulate_collective(scenario.cluster, std::get<CollectiveBenchmark>(scenario.workload), options);
}

}  // namespace

Simulation simulate(const Scenario& scenario, const SimulationOptions& options) {
  Simulation simulation = simulate_workload(scenario, options);
  Result& result = simulation.result;
  result.name = scenario.name;
  result.warnings.insert(result.warnings.begin(), scenario.warnings.begin(), scenario.warnings.end());
  const std::vector<std::string> assumed = assumptions_of(scenario);
  result.assumed.insert(result.assumed.begin(), assumed.begin(), assumed.end());
  sim::report_calibration(scenario, result);
  return simulation;
}

}  // namespace gputwin
