#include "real/dispatch/timed_speeds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "base/io/field.hpp"
#include "base/io/quantity_text.hpp"
#include "real/failure.hpp"

namespace gputwin::real {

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
