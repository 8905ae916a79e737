#include "formats/open_scenario.hpp"

#include <algorithm>

#include "traces/execution/execution_traces.hpp"
#include "traces/job_traces.hpp"
#include "workloads/jobs/scheduling/registry.hpp"

namespace gputwin::inline formats {
namespace {

JobReaders all_job_readers() { return {traces::read_job_source, complete_scheduler}; }

void settle_choices(Training& training, const Cluster& cluster) {
  training.assumed.clear();
  Training chosen = training;
  chosen.attention = Attention::automatic;
  const auto is_chosen_anyway = [&](GpuId gpu) {
    return chosen.attention_on(cluster.type_of(gpu)) == training.attention;
  };
  if (std::ranges::all_of(training.plan.gpus(), is_chosen_anyway)) training.attention = Attention::automatic;
}

Scenario with_traces(Scenario scenario) {
  if (auto* replay = std::get_if<TraceReplay>(&scenario.workload)) traces::load_execution_traces(*replay);
  return scenario;
}

}  // namespace

Scenario open_scenario(const std::filesystem::path& path, const std::vector<std::string>& overrides) {
  return with_traces(load_scenario(path, overrides, all_job_readers()));
}

Scenario make_scenario(Json document, const std::filesystem::path& folder) {
  return with_traces(read_scenario({std::move(document), "the scenario", folder}, all_job_readers()));
}

Scenario as_it_runs(Scenario scenario) {
  if (auto* training = std::get_if<Training>(&scenario.workload)) settle_choices(*training, scenario.cluster);
  if (auto* list = std::get_if<JobList>(&scenario.workload)) {
    list->assumed.clear();
    list->scheduler.states_start_costs = true;
  }
  scenario.cluster.assumed.clear();
  for (NodeGroup& group : scenario.cluster.groups) {
    group.assumed.clear();
    group.host_power = {};
  }
  return scenario;
}

}  // namespace gputwin::inline formats
