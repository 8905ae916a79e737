#pragma once

#include "base/io/values.hpp"
#include "workloads/training/format/plan_format.hpp"

namespace gputwin::inline workloads {

Training read_training(const Field& field, const Cluster& cluster, GpuChoice choice = GpuChoice::by_plan);
Json write_training(const Training& training, const Cluster& cluster);
Schema training_schema();
/// Unlike a training, a job or a scheduler may leave its checkpoint's `cost` out.
Value<Checkpoint> job_checkpoint();

/// Takes a layer profile as the path of a CSV file, or its rows as a list of objects.
/// A row that does not state its length or precision gets the training's, which is added to what that assumes.
void read_layer_profile(const Field& field, Training& training, const Cluster& cluster);
/// Gives null if there are no rows.
Json write_layer_profile(const std::vector<LayerTiming>& rows);
Schema layer_profile_schema();

}  // namespace gputwin::inline workloads
