#pragma once

#include "base/io/field.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// The `pipelines` of a plan whose model and `micro_batch` are already in `training`.
std::vector<Pipeline> read_pipelines(const Field& field, const Training& training, const Cluster& cluster);
Json write_pipelines(const std::vector<Pipeline>& pipelines, const Cluster& cluster);

/// Why this many tensor-parallel ranks cannot share the model, with the mend; empty if they can.
std::string tensor_split_problem(const Model& model, int tp);
/// The multiples of `step` next below and above `value`, as "8 or 16".
std::string nearest_multiples(std::int64_t value, std::int64_t step);

}  // namespace gputwin::inline workloads
