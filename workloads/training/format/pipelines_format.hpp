#pragma once

#include "base/io/field.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// The `pipelines` of a plan whose model and `micro_batch` are already in `training`.
std::vector<Pipeline> read_pipelines(const Field& field, const Training& training, const Cluster& cluster);
Json write_pipelines(const std::vector<Pipeline>& pipelines, const Cluster& cluster);

}  // namespace gputwin::inline workloads
