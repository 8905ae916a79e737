#pragma once

#include <span>
#include <vector>

#include "study/plan/estimate.hpp"

namespace gputwin::study {

/// Gives the layers of each stage that make the slowest stage fastest within memory, or else that come nearest to
/// fitting. The pipelines have one depth, and share the cuts.
std::vector<int> balanced_cuts(Estimator& estimator, const PlanContext& context, std::span<const PipelineWork> works,
                               const Model& model);

}  // namespace gputwin::study
