#include "real/rank/training_runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/stopwatch.hpp"
#include "real/rank/step_runner.hpp"
#include "real/rank/transfers.hpp"
#include "workloads/training/compiler/compile.hpp"

namespace gputwin::real {
namespace {

template <class Visit>
void for_each_kernel(const BodyLaunches& body_launches, Visit visit) {
  for (const auto& body : body_launches) {
    for (const std::optional<KernelLaunches>& launches : body) {
      if (launches) visit(*launches);
    }
  }
}

/// The workspace is as large as the plan's tensors together, or larger where one operand needs it.
Workspace::Sizes sizes_for(const Footprint& footprint, const BodyLaunches& body_launches, const Channels& channels) {
  Workspace::Sizes sizes = channels.needs();
  for_each_kernel(body_launches, [&](const KernelLaunches& launches) { sizes.cover(launches.needs()); });
  const Bytes tensors = footprint.weights + footprint.gradients + footprint.optimizer + footprint.activations +
                        footprint.logits + footprint.gathered + footprint.buffers;
  const auto half_of_the_rest = static_cast<std::size_t>(std::max(0.0, (tensors - sizes.total()).value() / 2));
  return {sizes.inputs + half_of_the_rest, sizes.outputs + half_of_the_rest, sizes.scores};
}

/// Sums up readings that are taken while the device is at work.
class SensorLog {
 public:
  explicit SensorLog(const Device& device) : device_(device), first_energy_(device.sensors().energy) {}

  void read() {
    const Sensors now = device_.sensors();
    if (now.power) powers_.push_back(*now.power);
    if (now.core_mhz) summary_.core_mhz = std::min(*now.core_mhz, summary_.core_mhz.value_or(*now.core_mhz));
    if (now.memory_mhz) summary_.memory_mhz = std::min(*now.memory_mhz, summary_.memory_mhz.value_or(*now.memory_mhz));
    summary_.celsius = std::max(summary_.celsius, now.celsius);
    summary_.throttled = summary_.throttled || now.throttled;
  }

  Sensors summary() {
    // The energy counter is the better measure, but it moves only about ten times a second.
    const std::optional<Joules> energy = device_.sensors().energy;
    if (energy && first_energy_ && watch_.elapsed() > Seconds(1)) {
      summary_.power = (*energy - *first_energy_) / watch_.elapsed();
      return summary_;
    }
    for (const Watts power : powers_)
      summary_.power = summary_.power.value_or(Watts()) + power / static_cast<double>(powers_.size());
    return summary_;
  }

 private:
  const Device& device_;
  std::optional<Joules> first_energy_;
  Stopwatch watch_;
  std::vector<Watts> powers_;
  Sensors summary_;
};

StepLog log_of_median_step(const Rank& rank, const std::vector<Seconds>& times, std::vector<StepLog>& logs) {
  std::vector<std::vector<Seconds>> by_rank;
  for (const std::string& text : rank.rendezvous.share(encode(times)))
    by_rank.push_back(decode<std::vector<Seconds>>(text));
  return std::move(logs.at(median_position(slowest(by_rank))));
}

}  // namespace

RankRecord run_training(const Rank& rank, const Training& training) {
  Device& device = rank.device;
  if (!device.supports(training.precision)) {
    throw InputError(fmt::format("training.precision: {} has no {}; set one that it has", device.info().name,
                                 name_of(training.precision)));
  }
  const Program program = compile(training, rank.scenario.cluster);
  const Worker& worker = worker_of(rank.placement().gpu, program);
  const Role& role = program.roles[worker.role];
  const BodyLaunches body_launches = launches_for(role, training.precision, device.score_tile());

  rank.heartbeat.begin("connecting");
  const Channels channels(rank, training, program, worker);
  rank.heartbeat.begin("allocating");
  Workspace workspace(device, sizes_for(role.footprint, body_launches, channels), rank.available_memory());
  rank.heartbeat.begin("checking its transfers");
  RankRecord record{
      .times = {{}}, .allocated = workspace.size(), .checked_transfers = channels.check(device, workspace)};
  // A kernel's first launch may load it, which waits for every kernel under way: so none may be a transfer.
  rank.heartbeat.begin("loading its kernels");
  workspace.randomize(working_precision(training.precision), rank.scenario.seed + rank.task.rank);
  if (device.loads_kernels_lazily())
    for_each_kernel(body_launches, [&](const KernelLaunches& launches) { launches.run(device, workspace); });

  const Repetition& repetition = rank.task.repetition;
  const bool is_job = !repetition.progress_file.empty();
  std::vector<StepLog> logs;
  std::optional<SensorLog> sensors;
  for (std::int64_t step = -repetition.warm_up; step < repetition.repeats; ++step) {
    rank.heartbeat.begin(step < 0 ? "warming up" : fmt::format("running step {} of {}", step + 1, repetition.repeats));
    if (step == 0) sensors.emplace(device);
    start_together(device, workspace, channels.everyone());
    StepRunner runner(role, body_launches, channels, device, workspace);
    runner.issue();
    if (sensors) sensors->read();
    const Seconds time = runner.finish();
    if (step < 0) continue;
    record.times[0].push_back(time);
    if (!is_job) logs.push_back(runner.log());
    if (is_job && rank.task.rank == 0) write_atomically(repetition.progress_file, std::to_string(step + 1));
  }
  if (sensors) record.sensors = sensors->summary();
  if (!is_job) record.log = log_of_median_step(rank, record.times[0], logs);
  return record;
}

}  // namespace gputwin::real
