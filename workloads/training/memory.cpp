#include "workloads/training/memory.hpp"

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
  return {footprint.weights, footprint.gradients, footprint.optimizer, activations,
          short_lived + slack + framework.workspace};
}

}  // namespace gputwin::inline workloads
