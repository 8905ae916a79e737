#pragma once

#include "sim/training/step_model.hpp"
#include "sim/training/step_record.hpp"

namespace gputwin::sim {

/// Plays one step on SimGrid, in a process of its own.
StepRecord run_step(const StepModel& model, const Recording& recording = {});

}  // namespace gputwin::sim
