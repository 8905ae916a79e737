#pragma once

#include "workloads/training/format/plan_format.hpp"

namespace gputwin::inline workloads {

Training read_training(const Field& field, const Cluster& cluster, GpuChoice choice = GpuChoice::by_plan);
Json write_training(const Training& training, const Cluster& cluster);
Schema training_schema();

}  // namespace gputwin::inline workloads
