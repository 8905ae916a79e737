#include "workloads/training/gpu_use.hpp"

#include <algorithm>

namespace gputwin::inline workloads {

MemoryUse memory_use(const Footprint& footprint, const FrameworkConstants& framework) {
  const Bytes logits = footprint.logits * framework.logit_copies;
  const Bytes activations = footprint.activations * framework.activation_factor + logits;
  // The backward pass has freed the logits by the time that a block needs its buffers.
  const Bytes short_lived =
      std::max(Bytes(), footprint.buffers * framework.buffer_factor - logits) + footprint.gathered;
  // Weights and optimizer states are allocated once, so they leave no holes.
  const Bytes slack = (activations + short_lived) * framework.allocator_slack;
  return {.weights = footprint.weights,
          .gradients = footprint.gradients,
          .optimizer = footprint.optimizer,
          .activations = activations,
          .buffers = short_lived + slack + framework.workspace};
}

Joules gpu_energy(const GpuType& gpu, const OperatingPoint& point, const TimeSplit& time) {
  const Seconds at_full_draw = time.compute + time.exposed() * gpu.constants.transfer_power_share;
  return gpu.idle_power * time.total() + (point.busy_power - gpu.idle_power) * at_full_draw;
}

}  // namespace gputwin::inline workloads
