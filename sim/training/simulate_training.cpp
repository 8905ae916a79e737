#include "sim/training/simulate_training.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/io/quantity_text.hpp"
#include "hardware/cost/power.hpp"
#include "sim/confidence.hpp"
#include "sim/training/bottleneck.hpp"
#include "sim/training/executor.hpp"
#include "sim/training/step_timeline.hpp"
#include "workloads/training/compiler/compile.hpp"
#include "workloads/training/gpu_use.hpp"
#include "workloads/training/interruptions.hpp"

namespace gputwin::sim {
namespace {

std::vector<GpuTypeResult> by_gpu_type(const Program& program, const StepModel& model, const StepRecord& record,
                                       const std::vector<OperatingPoint>& points) {
  const Cluster& cluster = *model.cluster;
  std::map<int, GpuTypeResult> types;
  for (std::size_t index = 0; index < program.workers.size(); ++index) {
    const Worker& worker = program.workers[index];
    const MemoryUse memory = memory_use(program.roles[worker.role].footprint, model.framework);
    for (const GpuId gpu : worker.gpus) {
      TimeSplit time = record.times[model.class_of_worker[index]];
      time.waiting += time.compute * (1 - model.busy_shares[gpu]);
      time.compute *= model.busy_shares[gpu];
      GpuTypeResult& type = types[cluster.gpus[gpu].type];
      ++type.gpus;
      if (type.gpus == 1 || memory.total() > type.memory.total()) {
        type.memory = memory;
        type.fullest_gpu = cluster.gpu_name(gpu);
      }
      type.time.add(time);
      type.energy += gpu_energy(cluster.type_of(gpu), points[gpu], time);
    }
  }
  std::vector<GpuTypeResult> results;
  for (auto& [index, type] : types) {
    type.name = cluster.gpu_types[index].name;
    type.usable_memory = cluster.gpu_types[index].usable_memory();
    TimeSplit mean;
    mean.add(type.time, 1.0 / type.gpus);
    type.time = mean;
    results.push_back(std::move(type));
  }
  return results;
}

/// Gives nothing if failures keep the run from ever ending. Lost work draws power as a step does, and pauses as idle
/// nodes.
std::optional<WholeRun> whole_run(std::int64_t steps, const Training& training, const Cluster& cluster,
                                  const TrainingResult& step, const StandingCosts& standing) {
  constexpr double hopeless_stretch = 1e6;
  const Seconds work = step.step_time * static_cast<double>(steps);
  const FailingParts parts{step.gpus, cluster.nodes_holding(training.plan.gpus())};
  const Interruptions extra = expected_interruptions(work, parts, training.checkpoint, cluster.failures);
  if (!(extra.lost_work < work * hopeless_stretch)) return std::nullopt;
  const Seconds idle = extra.checkpoints + extra.repairs;
  const Seconds time = work + extra.lost_work + idle;
  const Joules energy = step.energy * ((work + extra.lost_work) / step.step_time) + standing.power() * idle;
  return WholeRun{.steps = steps,
                  .time = time,
                  .checkpoint_time = extra.checkpoints,
                  .failure_time = extra.lost_work + extra.repairs,
                  .expected_failures = extra.failures,
                  .energy = energy,
                  .cost = standing.cost_of(time)};
}

void add_totals(TrainingResult& result, const Training& training, const Cluster& cluster,
                const std::vector<GpuId>& gpus, Flops model_flops) {
  FlopRate peak;
  for (const GpuId gpu : gpus) peak += cluster.type_of(gpu).peak(training.precision);
  result.mfu = model_flops / (peak * result.step_time);
  result.samples_per_second = training.global_batch / result.step_time.value();
  if (training.model.transformer() != nullptr)
    result.tokens_per_second = result.samples_per_second * training.sequence_length;
  const StandingCosts standing = cluster.standing_costs(gpus);
  result.energy = standing.host_power * result.step_time;
  for (const GpuTypeResult& type : result.gpu_types) {
    result.energy += type.energy;
    result.peak_memory = std::max(result.peak_memory, type.memory.total());
    result.fits = result.fits && type.fits();
  }
  result.cost = standing.cost_of(result.step_time);
  result.purchase_price = standing.purchase_price;
  if (training.steps) result.whole_run = whole_run(*training.steps, training, cluster, result, standing);
}

std::vector<std::string> warnings_about(const TrainingResult& result, const Training& training) {
  std::vector<std::string> warnings;
  for (const GpuTypeResult& type : result.gpu_types) {
    if (type.fits()) continue;
    const bool mostly_activations = 2 * type.memory.activations > type.memory.total();
    warnings.push_back(fmt::format("THE PLAN DOES NOT FIT: {} ({}) needs {} and has {}; {}", type.fullest_gpu,
                                   type.name, to_text(type.memory.total()), to_text(type.usable_memory),
                                   mostly_activations ? "recompute more, lower micro_batch, or raise tp"
                                                      : "raise zero, tp or pp, or train with lora"));
  }
  if (training.steps && !result.whole_run) {
    warnings.emplace_back("failures come so often that the run would never end; save a checkpoint more often");
  }
  return warnings;
}

}  // namespace

Simulation simulate_training(const Scenario& scenario, const Training& training, const SimulationOptions& options) {
  const Cluster& cluster = scenario.cluster;
  const std::vector<GpuId> gpus = training.plan.gpus();
  const std::vector<Watts> limits = power_limits(cluster, gpus);
  std::vector<double> slowdowns = cluster.slowdowns(training.job_class, scenario.seed);
  std::vector<OperatingPoint> points(cluster.gpus.size());
  for (const GpuId gpu : gpus) {
    points[gpu] = operating_point(cluster.type_of(gpu), limits[gpu]);
    slowdowns[gpu] *= points[gpu].slowdown;
  }

  const Program program = compile(training, cluster);
  const StepModel model = make_step_model(training, cluster, program, slowdowns, options.fold);
  const StepRecord record = run_step(model, {.critical_chain = options.timeline});

  TrainingResult result{.step_time = record.step_time,
                        .parameters = training.model.parameters(),
                        .gpus = static_cast<int>(gpus.size()),
                        .simulated_workers = static_cast<int>(model.workers.size()),
                        .workers = static_cast<int>(program.workers.size()),
                        .gpu_types = by_gpu_type(program, model, record, points),
                        .critical_path = record.critical_path.time};
  add_totals(result, training, cluster, gpus, program.model_flops);
  result.bottleneck = find_bottleneck(result, training.plan, model, record.critical_path);

  Simulation simulation{.result = {.figures = result,
                                   .confidence = confidence_in(training, cluster),
                                   .warnings = warnings_about(result, training)}};
  if (options.timeline)
    simulation.timeline = record_timeline({.program = program,
                                           .model = model,
                                           .critical_chain = record.critical_chain,
                                           .slowdowns = slowdowns,
                                           .points = points},
                                          options.timeline_size);
  return simulation;
}

}  // namespace gputwin::sim
