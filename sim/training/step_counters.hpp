#pragma once

#include "sim/training/step_timeline.hpp"

namespace gputwin {

/// The mean of the GPUs that the timeline shows.
Counter power_counter(const Timeline& timeline, const SimulatedStep& step);

/// Of a worker, given the passes that it ran: activations come with each forward pass, and go with its backward pass.
Counter memory_counter(std::string name, const Role& role, const MemoryUse& peak, const std::vector<Activity>& passes);

}  // namespace gputwin
