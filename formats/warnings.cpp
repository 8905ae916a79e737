#include "formats/warnings.hpp"

#include "workloads/jobs/job_warnings.hpp"
#include "workloads/training/training_warnings.hpp"

namespace gputwin::inline formats {
namespace {

std::vector<std::string> warnings_about(const CollectiveBenchmark& /*benchmark*/, const Cluster& cluster) {
  if (cluster.slice_kinds.empty()) return {};
  return {R"(NCCL does not run across MIG slices, so these times mean little; remove "mig")"};
}

std::vector<std::string> warnings_about(const TraceReplay& /*replay*/, const Cluster& /*cluster*/) { return {}; }

}  // namespace

std::vector<std::string> warnings_about(const Scenario& scenario) {
  return std::visit([&](const auto& workload) { return warnings_about(workload, scenario.cluster); },
                    scenario.workload);
}

}  // namespace gputwin::inline formats
