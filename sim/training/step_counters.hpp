#pragma once

#include "sim/training/step_timeline.hpp"

namespace gputwin::sim {

/// Gives the mean power of the GPUs shown. `exposed` has, for each track, the communication that its GPU does not hide.
Counter power_counter(const Timeline& timeline, const SimulatedStep& step, const std::vector<Seconds>& exposed);

/// Gives a worker's memory over the passes that it ran. Activations come with a forward pass and go with a backward
/// one.
Counter memory_counter(std::string name, const Role& role, const MemoryUse& peak, const std::vector<Activity>& passes);

}  // namespace gputwin::sim
