#include "workloads/training/checkpoint.hpp"

#include <algorithm>
#include <cmath>

namespace gputwin::inline workloads {

Interruptions expected_interruptions(Seconds work, FailingParts parts, const std::optional<Checkpoint>& checkpoint,
                                     const std::optional<Failures>& failures) {
  const Checkpoint saves = checkpoint.value_or(Checkpoint{.interval = work});
  // The last stretch ends with the run, not with a checkpoint.
  const double saved_stretches = std::ceil(work / saves.interval) - 1;
  const Seconds last_stretch = work - saves.interval * saved_stretches;
  Interruptions expected{.checkpoints = saves.cost * saved_stretches};
  if (!failures) return expected;
  const double rate = parts.gpus / failures->gpu_mtbf.value() + parts.nodes / failures->node_mtbf.value();
  if (rate == 0) return expected;
  const Seconds between_failures(1 / rate);
  expected.failures = std::expm1(last_stretch / between_failures);
  if (saved_stretches > 0)
    expected.failures += saved_stretches * std::expm1((saves.interval + saves.cost) / between_failures);
  expected.lost_work = std::max(Seconds(), between_failures * expected.failures - work - expected.checkpoints);
  expected.repairs = failures->repair * expected.failures;
  return expected;
}

}  // namespace gputwin::inline workloads
