#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// A job's plan is read on stand-ins, and may then get GPUs of any of the cluster's types.
enum class GpuChoice : std::uint8_t { by_plan, by_scheduler };

Training read_training(const Field& field, const Cluster& cluster, GpuChoice choice = GpuChoice::by_plan);
Json write_training(const Training& training, const Cluster& cluster);
Schema training_schema();

}  // namespace gputwin::inline workloads
