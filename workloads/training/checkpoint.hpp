#pragma once

#include <optional>

#include "hardware/cluster.hpp"

namespace gputwin::inline workloads {

struct Checkpoint {
  static constexpr Seconds shortest_interval{1};

  Seconds interval;
  Seconds cost;

  bool operator==(const Checkpoint&) const = default;
};

/// A run takes these times beyond its steps.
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

/// Gives the expected values when each GPU and node fails at a constant rate, and a failure goes back to the last
/// checkpoint (Daly 2006). With M = 1 / (gpus / gpu_mtbf + nodes / node_mtbf) between failures, a stretch of length t,
/// its checkpoint included, meets exp(t / M) - 1 failures and takes M times that many, beside the repairs. The values
/// are infinite for a run that practically never gets from one checkpoint to the next.
Interruptions expected_interruptions(Seconds work, FailingParts parts, const std::optional<Checkpoint>& checkpoint,
                                     const std::optional<Failures>& failures);

}  // namespace gputwin::inline workloads
