#pragma once

#include <optional>

#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// What a run takes beyond its steps.
struct Interruptions {
  Seconds checkpoints;
  Seconds lost_work;
  Seconds repairs;
  double failures = 0;
};

/// The parts whose failure stops a run.
struct FailingParts {
  int gpus = 1;
  int nodes = 1;
};

/// Expected values when each GPU and node fails at a constant rate and a failure goes back to the last checkpoint,
/// after Daly (2006). They are infinite for a run that practically never gets from one checkpoint to the next.
Interruptions expected_interruptions(Seconds work, FailingParts parts, const std::optional<Checkpoint>& checkpoint,
                                     const std::optional<Failures>& failures);

}  // namespace gputwin::inline workloads
