#pragma once

#include "base/io/field.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// Reads `plan` and `global_batch`, which depend on each other, from a training object. The rest of `training` must
/// already be filled in.
void read_plan_and_batch(const Field& training_field, const Cluster& cluster, Training& training);
/// Refuses microbatches that the schedule cannot run, so call it once their sizes are settled.
void check_passes(const Field& training_field, const Training& training);
Json write_plan(const Plan& plan, const Cluster& cluster);

}  // namespace gputwin::inline workloads
