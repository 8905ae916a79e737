#include "workloads/training/micro_batch.hpp"

#include <algorithm>
#include <functional>

#include "workloads/training/pipeline_schedule.hpp"
#include "workloads/training/sharding.hpp"
#include "workloads/training/unit_ranges.hpp"

namespace gputwin::inline workloads {
namespace {

/// With this many microbatches for each stage, the bubble is under a fifth of the step (Huang et al. 2019).
constexpr int microbatches_per_stage = 4;

/// What the simulator books for a stage of a layer list, as a function of the microbatch.
class StageMemory {
 public:
  StageMemory(const Training& training, int stage, int depth)
      : sharding_(training),
        constants_(training.framework.constants),
        schedule_(training.plan.schedule),
        stage_(stage),
        depth_(depth) {}

  void add_chunk(std::span<const Layer> layers, Recompute recompute) {
    double& kept = kept_by_chunk_.emplace_back();
    for (const Layer& layer : layers) {
      weights_ += layer.parameters;
      largest_weights_ = std::max(largest_weights_, layer.parameters);
      kept += kept_elements(layer, recompute);
      buffers_ = std::max(buffers_, layer.input.elements() + layer.output.elements());
    }
  }

  [[nodiscard]] Bytes with(int micro_batch, int microbatches) const {
    const Bytes samples =
        sharding_.working * micro_batch *
        (most_kept(microbatches) * constants_.activation_factor + buffers_ * constants_.buffer_factor);
    return states() + (samples + copies()) * (1 + constants_.allocator_slack) + constants_.workspace;
  }

 private:
  /// Gives the peak of the numbers that are kept, for microbatches of one sample.
  [[nodiscard]] double most_kept(int microbatches) const {
    if (schedule_ == Schedule::gpipe) return kept_by_chunk_.front() * microbatches;
    // The other schedules have been through their steady state after this many microbatches.
    const int enough = std::min(microbatches, 3 * depth_);
    const Phase last_use = schedule_ == Schedule::zero_bubble ? Phase::weight_gradient : Phase::backward;
    const auto chunks = static_cast<int>(kept_by_chunk_.size());
    double kept = 0;
    double most = 0;
    for (const Pass& pass : schedule_passes(schedule_, stage_, depth_, chunks, enough)) {
      if (pass.phase == Phase::forward) kept += kept_by_chunk_[pass.chunk];
      if (pass.phase == last_use) kept -= kept_by_chunk_[pass.chunk];
      most = std::max(most, kept);
    }
    return most;
  }

  [[nodiscard]] Bytes states() const {
    const auto held = [&](bool sharded) { return sharded ? weights_ / sharding_.dense_shards : weights_; };
    return sharding_.stored * held(sharding_.shards_weights) + sharding_.gradient * held(sharding_.shards_gradients) +
           sharding_.optimizer * held(sharding_.shards_optimizer);
  }

  /// Weights may be cast or gathered for use, and sharded gradients are whole until they are reduced.
  [[nodiscard]] Bytes copies() const {
    const Bytes gradients = sharding_.shards_gradients ? 2 * sharding_.reduced * largest_weights_ : Bytes();
    if (sharding_.gathers_for_backward) return gradients + 2 * sharding_.working * largest_weights_;
    const bool copies_weights = sharding_.shards_weights || sharding_.stored > sharding_.working;
    return gradients + (copies_weights ? sharding_.working * weights_ : Bytes());
  }

  Sharding sharding_;
  FrameworkConstants constants_;
  Schedule schedule_;
  int stage_;
  int depth_;
  double weights_ = 0;
  double largest_weights_ = 0;
  std::vector<double> kept_by_chunk_;
  double buffers_ = 0;
};

std::vector<StageMemory> stages_of(const Training& training, const Pipeline& pipeline) {
  const std::span<const Layer> layers = std::get<LayerList>(training.model.shape).layers;
  std::vector<StageMemory> stages;
  stages.reserve(pipeline.stages.size());
  for (int stage = 0; stage < pipeline.depth(); ++stage) stages.emplace_back(training, stage, pipeline.depth());
  const std::vector<UnitRange> chunks = cut_units(training.model, pipeline, training.plan.virtual_stages);
  for (std::size_t chunk = 0; chunk < chunks.size(); ++chunk) {
    const auto [first, end] = chunks[chunk];
    stages[chunk % stages.size()].add_chunk(layers.subspan(first, end - first), training.plan.recompute);
  }
  return stages;
}

bool fills(const Plan& plan, int depth, int microbatches) {
  if (depth == 1) return true;
  return microbatches >= microbatches_per_stage * depth && (plan.virtual_stages == 1 || microbatches % depth == 0);
}

std::vector<int> divisors_from_largest(int number) {
  std::vector<int> divisors;
  for (int divisor = 1; divisor <= number / divisor; ++divisor) {
    if (number % divisor == 0) divisors.insert(divisors.end(), {divisor, number / divisor});
  }
  std::ranges::sort(divisors, std::greater());
  return divisors;
}

}  // namespace

double kept_elements(const Layer& layer, Recompute recompute) {
  // A layer keeps its input, which a branch shares with the next layer, and a norm keeps its own.
  const double input = layer.branch ? 0 : layer.input.elements();
  return input + (layer.norm && recompute != Recompute::full ? layer.output.elements() : 0);
}

std::optional<int> largest_micro_batch(const Training& training, const Pipeline& pipeline,
                                       std::span<const Bytes> stage_memory) {
  const std::vector<StageMemory> stages = stages_of(training, pipeline);
  for (const int size : divisors_from_largest(pipeline.batch)) {
    const int microbatches = pipeline.batch / size;
    if (size > 1 && !fills(training.plan, pipeline.depth(), microbatches)) continue;
    const auto fits = [&](const StageMemory& stage, Bytes memory) { return stage.with(size, microbatches) <= memory; };
    if (std::ranges::equal(stages, stage_memory, fits)) return size;
  }
  return std::nullopt;
}

bool micro_batch_is_default(const Training& training) {
  return std::ranges::count(training.assumed, "micro_batch", &Assumption::key) > 0;
}

}  // namespace gputwin::inline workloads
