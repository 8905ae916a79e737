#pragma once

#include "hardware/cost/power.hpp"
#include "sim/training/executor.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::sim {

/// A step that has been simulated once. The last two members have an entry for each GPU.
struct SimulatedStep {
  const Program& program;
  const StepModel& model;
  const std::vector<Activity>& critical_chain;
  const std::vector<double>& slowdowns;
  const std::vector<OperatingPoint>& points;
};

/// Runs the step again, and records the GPUs on the critical path and an even sample of the others.
Timeline record_timeline(const SimulatedStep& step, TimelineSize size);

}  // namespace gputwin::sim
