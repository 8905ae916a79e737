#pragma once

#include "sim/training/step_model.hpp"
#include "sim/training/step_record.hpp"

namespace gputwin::sim {

/// Names the largest loss of time on or beside the critical path. `result` needs its times by GPU type.
Bottleneck find_bottleneck(const TrainingResult& result, const Plan& plan, const StepModel& model,
                           const CriticalPath& path);

}  // namespace gputwin::sim
