#pragma once

#include "base/io/values.hpp"
#include "workloads/training/format/plan_format.hpp"

namespace gputwin::inline workloads {

Training read_training(const Field& field, const Cluster& cluster, GpuChoice choice = GpuChoice::by_plan);
Json write_training(const Training& training, const Cluster& cluster);
Schema training_schema();
/// Unlike a training, a job or a scheduler may leave its checkpoint's `cost` out.
Value<Checkpoint> job_checkpoint();

}  // namespace gputwin::inline workloads
