#include "workloads/training/compiler/footprint.hpp"

#include <algorithm>

#include "workloads/training/sharding.hpp"

namespace gputwin::inline workloads {
namespace {

/// Gives the copies of a unit's weights that are gathered or cast in the forward pass, and kept for the backward one.
Bytes kept_copies(const Sharding& sharding, const Weights& whole) {
  if (sharding.shards_weights) return sharding.working * whole.count;
  return sharding.stored > sharding.working ? sharding.working * whole.trained : Bytes();
}

/// The states follow the accounts of ZeRO (Rajbhandari et al. 2020, section 5).
void add_model_states(const Training& training, const StageSpec& spec, const StageUnits& units, Footprint& footprint) {
  const Sharding sharding(training);
  Weights largest;
  for (const UnitRange& chunk : spec.chunks) {
    for (int unit = chunk.first; unit < chunk.end; ++unit) {
      const auto [whole, shard] = local_weights(units[unit], training, spec.shape.tp);
      const Weights& held = sharding.shards_weights ? shard : whole;
      footprint.weights += sharding.stored * held.trained + sharding.working * (held.count - held.trained);
      footprint.gradients += sharding.gradient * (sharding.shards_gradients ? shard : whole).trained;
      footprint.optimizer += sharding.optimizer * shard.trained;
      largest = {std::max(largest.count, whole.count), std::max(largest.trained, whole.trained)};
      if (sharding.gathers_for_backward) continue;
      footprint.gathered += kept_copies(sharding, whole);
      // A block keeps an fp8 copy of its weights, and the transpose of that.
      if (training.precision == Precision::fp8 && units[unit].part == LayerPart::block)
        footprint.gathered += Bytes(2 * whole.count);
    }
  }
  // Two units are whole at once: the one at work, and the one that is fetched ahead or still being reduced.
  if (sharding.gathers_for_backward) footprint.gathered += 2 * sharding.working * largest.count;
  if (sharding.shards_gradients) footprint.gathered += 2 * sharding.reduced * largest.trained;
}

/// Follows the schedule to find the most activations and logits that are alive at once.
void add_activations(const Training& training, const StageSpec& spec, const StageUnits& units,
                     const std::vector<Pass>& passes, Footprint& footprint) {
  std::vector<Footprint> by_chunk(spec.chunks.size());
  for (std::size_t chunk = 0; chunk < spec.chunks.size(); ++chunk) {
    for (int unit = spec.chunks[chunk].first; unit < spec.chunks[chunk].end; ++unit) {
      by_chunk[chunk].activations += units[unit].kept;
      by_chunk[chunk].logits += units[unit].logits;
      footprint.buffers = std::max(footprint.buffers, units[unit].buffers);
    }
  }
  const Phase last_use = training.plan.schedule == Schedule::zero_bubble ? Phase::weight_gradient : Phase::backward;
  Footprint alive;
  for (const Pass& pass : passes) {
    if (pass.microbatch >= spec.microbatches) continue;
    const Footprint& chunk = by_chunk[pass.chunk];
    if (pass.phase == Phase::forward) {
      alive.activations += chunk.activations;
      alive.logits += chunk.logits;
      footprint.activations = std::max(footprint.activations, alive.activations);
      footprint.logits = std::max(footprint.logits, alive.logits);
    }
    if (pass.phase == Phase::backward) alive.logits -= chunk.logits;
    if (pass.phase == last_use) alive.activations -= chunk.activations;
  }
}

}  // namespace

LocalWeights local_weights(const UnitWork& work, const Training& training, int tp) {
  const Sharding sharding(training);
  const auto spread = [&](double dense_parts, double expert_parts) {
    return Weights{(work.dense.count / dense_parts + work.experts.count / expert_parts) / tp,
                   (work.dense.trained / dense_parts + work.experts.trained / expert_parts) / tp};
  };
  const Weights whole = spread(1, training.plan.ep);
  return {whole, sharding.shards_optimizer ? spread(sharding.dense_shards, sharding.dense_shards) : whole};
}

Footprint stage_footprint(const Training& training, const StageSpec& spec, const StageUnits& units,
                          const std::vector<Pass>& passes) {
  Footprint footprint;
  add_model_states(training, spec, units, footprint);
  add_activations(training, spec, units, passes, footprint);
  return footprint;
}

}  // namespace gputwin::inline workloads
