#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// The model, `micro_batch` and `cp` must already be in `training`.
std::vector<Pipeline> read_pipelines(const Field& field, const Training& training, const Cluster& cluster);
Json write_pipelines(const std::vector<Pipeline>& pipelines, const Cluster& cluster);
Schema pipelines_schema();

}  // namespace gputwin::inline workloads
