#pragma once

#include "sim/training/step_timeline.hpp"

namespace gputwin::sim {

/// The mean of the GPUs that the timeline shows. `exposed` has, by track, the communication that its GPU does not hide.
Counter power_counter(const Timeline& timeline, const SimulatedStep& step, const std::vector<Seconds>& exposed);

/// Of a worker, given the passes that it ran: activations come with each forward pass, and go with its backward pass.
Counter memory_counter(std::string name, const Role& role, const MemoryUse& peak, const std::vector<Activity>& passes);

}  // namespace gputwin::sim
