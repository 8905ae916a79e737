#include "real/dispatch/machine.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <numeric>
#include <sstream>

#include "base/io/field.hpp"
#include "base/io/files.hpp"
#include "base/io/quantity_text.hpp"
#include "formats/scenario_format.hpp"
#include "real/failure.hpp"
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

TimedSpeeds::TimedSpeeds(const Machine& machine, const JobList& list, std::ostream& log)
    : machine_(machine), list_(list), listed_(machine.cluster(), list) {
  for (const Job& job : list.jobs) {
    if (!job.model) continue;
    for (const JobModel::Form& form : job.model->forms) {
      for (int type = 0; type < std::ssize(machine.cluster().gpu_types); ++type) {
        if (const auto [speed, is_new] = speeds_.try_emplace({&form, type}); is_new)
          speed->second = time_form(job, form, type, log);
      }
    }
  }
}

double TimedSpeeds::time_form(const Job& job, const JobModel::Form& form, int type, std::ostream& log) {
  const Cluster& cluster = machine_.cluster();
  // Where the type has too few devices, others make up the number, as they would for the job.
  std::vector<GpuId> gpus(cluster.gpus.size());
  std::iota(gpus.begin(), gpus.end(), 0);
  std::ranges::sort(gpus, {}, [&](GpuId gpu) { return std::pair(cluster.gpus[gpu].type != type, gpu); });
  if (form.gpus > cluster.gpu_count() || cluster.gpus[gpus.front()].type != type) return 0;
  gpus.resize(form.gpus);
  std::ranges::sort(gpus);
  if (!machine_.can_train(form.training, gpus)) return 0;

  const std::filesystem::path folder = machine_.options().folder / "jobs" / fmt::format("timing-{}", speeds_.size());
  const std::string what =
      fmt::format(R"(the training of "{}" on {} x {})", printable(job.id), form.gpus, cluster.gpu_types[type].name);
  ProcessTree process(machine_.training_command(form.training, gpus, folder, {.warm_up = 1, .repeats = 3}));
  while (!process.wait(Seconds(0.02))) {
    if (interrupted()) process.signal(SIGTERM);
  }
  check_interrupt();
  if (const Ending ending = process.ending().value_or(Ending{}); !ending.succeeded()) {
    throw RunFailure(fmt::format("{} {}; see {}", what, ending.text(), (folder / "log.txt").string()));
  }
  const auto step = Field::of_file(folder / "out" / "result.json")["step_time_s"].quantity<Seconds>();
  log << fmt::format("Timed {}: {} a step\n", what, to_text(step));
  table_.push(Json::object({{"job", job.id},
                            {"gpu", cluster.gpu_types[type].name},
                            {"gpus", form.gpus},
                            {"global_batch", form.training.global_batch},
                            {"step_time_s", step.value()}}));
  return form.gain / step.value();
}

double TimedSpeeds::on_type(JobId job, int type, int gpus) {
  const auto& model = list_.jobs[job].model;
  if (!model) return listed_.on_type(job, type, gpus);
  double best = 0;
  for (const JobModel::Form& form : model->forms) {
    if (form.gpus == gpus) best = std::max(best, speeds_.at({&form, type}));
  }
  return best;
}

const JobModel::Form* TimedSpeeds::form_on(const JobModel& model, const std::vector<GpuId>& gpus) const {
  const JobModel::Form* best = nullptr;
  double best_speed = 0;
  for (const JobModel::Form& form : model.forms) {
    if (form.gpus != std::ssize(gpus)) continue;
    const auto speed_of = [&](GpuId gpu) { return speeds_.at({&form, machine_.cluster().gpus[gpu].type}); };
    const double speed = speed_of(std::ranges::min(gpus, {}, speed_of));
    if (speed > best_speed) {
      best = &form;
      best_speed = speed;
    }
  }
  return best;
}

}  // namespace gputwin::real
