#pragma once

#include "workloads/training/compiler/stage_spec.hpp"

namespace gputwin::inline workloads {

/// Writes what a stage does in one step.
Role make_role(const Training& training, const StageSpec& spec);

/// Whether the first and the last stage of a pipeline both train the embedding, and must sum its gradients.
bool sums_tied_embeddings(const Training& training, int depth);

}  // namespace gputwin::inline workloads
