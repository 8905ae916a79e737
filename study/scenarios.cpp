#include "study/scenarios.hpp"

#include "strategy/scheduling/registry.hpp"
#include "traces/execution/execution_traces.hpp"
#include "traces/job_traces.hpp"

namespace gputwin {
namespace {

JobReaders all_job_readers() { return {read_job_source, complete_scheduler}; }

Scenario with_traces(Scenario scenario) {
  load_execution_traces(scenario);
  return scenario;
}

}  // namespace

Scenario open_scenario(const std::filesystem::path& path, const std::vector<std::string>& overrides) {
  return with_traces(load_scenario(path, overrides, all_job_readers()));
}

Scenario make_scenario(Json document, const std::filesystem::path& folder) {
  return with_traces(read_scenario({std::move(document), "the scenario", folder}, all_job_readers()));
}

}  // namespace gputwin
