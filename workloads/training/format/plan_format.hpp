#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// Reads the `plan` of a training object whose other keys are in `training`. Listed pipelines also set the global
/// batch.
void read_plan(const Field& training_field, const Cluster& cluster, Training& training);
/// Refuses microbatches that the schedule cannot run, so call it once their sizes are settled.
void check_passes(const Field& training_field, const Training& training);
Json write_plan(const Plan& plan, const Cluster& cluster);
Schema plan_schema();

}  // namespace gputwin::inline workloads
