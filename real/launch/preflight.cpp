#include "real/launch/preflight.hpp"

#include <fmt/format.h>

#include "base/io/host.hpp"
#include "base/io/quantity_text.hpp"
#include "real/failure.hpp"
#include "real/launch/backends.hpp"
#include "workloads/training/compiler/compile.hpp"
#include "workloads/training/gpu_use.hpp"

namespace gputwin::real {
namespace {

std::string place_of(GpuId gpu, const Scenario& scenario, const Options& options) {
  return fmt::format("{}: {}", options.scenario, scenario.cluster.gpu_name(gpu));
}

void check_workload(const Training& training, const Cluster& cluster, const Options& options) {
  const std::string shortage = memory_shortage(training, cluster);
  if (shortage.empty()) return;
  throw InputError(fmt::format("{}: the plan does not fit: {}; `gputwin run` shows what takes the memory",
                               options.scenario, shortage));
}

void check_workload(const CollectiveBenchmark& benchmark, const Cluster& /*cluster*/, const Options& options) {
  const Algorithm algorithm = benchmark.algorithm.value_or(Algorithm::ring);
  if (options.backend != BackendKind::cpu || algorithm == Algorithm::ring || algorithm == Algorithm::direct) return;
  throw InputError(fmt::format(R"({}: collective.algorithm: CPU ranks have only "ring"; use that)", options.scenario));
}

/// The dispatcher checks each job, and a replay is refused before it comes here.
void check_workload(const JobList& /*list*/, const Cluster& /*cluster*/, const Options& /*options*/) {}
void check_workload(const TraceReplay& /*replay*/, const Cluster& /*cluster*/, const Options& /*options*/) {}

}  // namespace

std::string memory_shortage(const Training& training, const Cluster& cluster) {
  const Program program = compile(training, cluster);
  for (const Worker& worker : program.workers) {
    const Bytes needed = memory_use(program.roles[worker.role].footprint, training.framework.constants).total();
    for (const GpuId gpu : worker.gpus) {
      const Bytes usable = cluster.type_of(gpu).usable_memory();
      if (needed > usable)
        return fmt::format("{} needs {} and has {}", cluster.gpu_name(gpu), to_text(needed), to_text(usable));
    }
  }
  return "";
}

void check_scenario(const Scenario& scenario, const Options& options) {
  for (const GpuId gpu : scenario.gpus_in_use()) {
    if (scenario.cluster.group_of(gpu).mig) {
      throw InputError(place_of(gpu, scenario, options) +
                       R"( is cut by "mig", which is only simulated; remove that key)");
    }
    check_backend_suits(options.backend, scenario.cluster.type_of(gpu), place_of(gpu, scenario, options));
  }
  std::visit([&](const auto& workload) { check_workload(workload, scenario.cluster, options); }, scenario.workload);
}

std::vector<RankPlacement> check_this_machine(const Scenario& scenario, const Options& options) {
  const bool cuda = options.backend == BackendKind::cuda;
  rank_program(options.backend);
  const auto devices = cuda ? list_devices(options.backend, options.timeout) : std::vector<DeviceInfo>();
  check_scenario(scenario, options);
  const std::size_t ranks = scenario.gpus_in_use().size();
  // More would bring the machine to its knees, and measure only its scheduler.
  constexpr std::size_t most_ranks_per_core = 8;
  const std::size_t most = cuda ? devices.size() : most_ranks_per_core * usable_cores();
  std::vector<RankPlacement> placements = placements_for(scenario, options, std::vector(ranks, host_name()));
  for (const RankPlacement& placement : placements) {
    if (cuda ? placement.ordinal >= std::ssize(devices) : ranks > most) {
      throw MissingComponent(
          fmt::format("{} has no device here: the scenario uses {} and this machine can run {}; start a rank "
                      "for each with mpirun or srun, or use a smaller cluster",
                      place_of(placement.gpu, scenario, options), ranks, most));
    }
    if (cuda && options.survey.checks_devices)
      check_device_is(devices[placement.ordinal], scenario.cluster.type_of(placement.gpu),
                      place_of(placement.gpu, scenario, options));
  }
  return placements;
}

std::vector<RankPlacement> placements_for(const Scenario& scenario, const Options& options,
                                          const std::vector<std::string>& hosts) {
  try {
    return place_ranks(scenario.cluster, scenario.gpus_in_use(), hosts);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", options.scenario, error.what()));
  }
}

}  // namespace gputwin::real
