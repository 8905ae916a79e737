#include "real/dispatch/machine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "base/io/files.hpp"
#include "base/io/quantity_text.hpp"
#include "formats/scenario_format.hpp"
#include "real/launch/preflight.hpp"

namespace gputwin::real {
namespace {

/// Where this process itself sees only some GPUs, its ordinals count among those.
std::string visible_name(int ordinal) {
  std::istringstream visible(environment_variable("CUDA_VISIBLE_DEVICES").value_or(""));
  std::string name;
  for (int position = 0; std::getline(visible, name, ','); ++position) {
    if (position == ordinal) return std::string(trimmed(name));
  }
  return std::to_string(ordinal);
}

}  // namespace

Machine::Machine(const Scenario& scenario, const Options& options)
    : scenario_(scenario), options_(options), placements_(check_this_machine(scenario, options)) {
  const std::vector<DeviceInfo> present = list_devices(options.backend, options.timeout);
  std::ranges::sort(placements_, {}, &RankPlacement::gpu);
  for (const RankPlacement& placement : placements_) {
    DeviceInfo& device =
        devices_.emplace_back(present.at(options.backend == BackendKind::cuda ? placement.ordinal : 0));
    if (const std::string core = blas_core_of(cluster().type_of(placement.gpu)); !core.empty())
      device.software["openblas_core"] = core;
  }
}

Environment Machine::environment(const std::vector<GpuId>& gpus) const {
  std::vector<std::string> names;
  std::vector<std::string> visible;
  for (const GpuId gpu : gpus) {
    names.push_back(cluster().gpu_name(gpu));
    visible.push_back(visible_name(placements_[gpu].ordinal));
  }
  Environment environment{{"GPUTWIN_DEVICES", fmt::format("{}", fmt::join(names, ","))}, {"CUDA_VISIBLE_DEVICES", ""}};
  if (options_.backend == BackendKind::cuda) {
    environment["CUDA_VISIBLE_DEVICES"] = fmt::format("{}", fmt::join(visible, ","));
    environment["CUDA_DEVICE_ORDER"] = environment_for(BackendKind::cuda, {}).at("CUDA_DEVICE_ORDER");
    return environment;
  }
  const std::string threads = std::to_string(std::max<std::size_t>(1, gpus.size()));
  environment.insert({{"OMP_NUM_THREADS", threads}, {"OPENBLAS_NUM_THREADS", threads}});
  if (gpus.empty()) {
    environment["OPENBLAS_CORETYPE"] = options_.host_core;
    return environment;
  }
  // One process has one set of kernels, so its slowest core sets them.
  const GpuId slowest =
      std::ranges::min(gpus, {}, [this](GpuId gpu) { return cluster().type_of(gpu).peak(Precision::fp32); });
  environment.merge(environment_for(BackendKind::cpu, cluster().type_of(slowest)));
  return environment;
}

bool Machine::interchangeable(const std::vector<GpuId>& old_gpus, const std::vector<GpuId>& new_gpus) const {
  const auto type = [this](GpuId gpu) { return cluster().gpus[gpu].type; };
  return options_.backend == BackendKind::cpu ? std::ranges::equal(old_gpus, new_gpus, {}, type, type)
                                              : old_gpus == new_gpus;
}

Cluster Machine::part(const std::vector<GpuId>& gpus) const {
  Cluster node{.gpu_types = cluster().gpu_types};
  NodeGroup group{.name = "job"};
  for (const GpuId gpu : gpus) group.slots.push_back(cluster().gpus[gpu].type);
  node.add_group(std::move(group));
  return node;
}

bool Machine::can_train(const Training& training, const std::vector<GpuId>& gpus) const {
  const auto can_run = [&](GpuId gpu) { return training.runs_on(cluster().type_of(gpu)); };
  return std::ranges::all_of(gpus, can_run) && memory_shortage(training, part(gpus)).empty();
}

Command Machine::training_command(const Training& training, const std::vector<GpuId>& gpus,
                                  const std::filesystem::path& folder, const Repetition& repetition) const {
  write_files(folder,
              {{"training.json",
                write_scenario({.seed = scenario_.seed, .cluster = part(gpus), .workload = training}).indented()}});
  Command command{
      .words = {program_beside("gputwin-real"), folder / "training.json", "--out", folder / "out", "--backend",
                std::string(name_of(options_.backend)), "--timeout", exact_text(options_.timeout), "--warm-up",
                std::to_string(repetition.warm_up), "--repeats", std::to_string(repetition.repeats)},
      .log = folder / "log.txt",
      .environment = environment(gpus)};
  // Each of its ranks chooses its own.
  command.environment.erase("OPENBLAS_CORETYPE");
  if (!repetition.progress_file.empty())
    command.words.insert(command.words.end(), {"--progress", repetition.progress_file});
  return command;
}

}  // namespace gputwin::real
