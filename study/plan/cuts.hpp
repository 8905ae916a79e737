#pragma once

#include <span>
#include <vector>

#include "study/plan/estimate.hpp"

namespace gputwin::study {

/// The layers of each stage that make the slowest stage fastest within memory, for pipeline works of one depth that
/// share the cuts. If none fit, those that come nearest.
std::vector<int> balanced_cuts(Estimator& estimator, const PlanContext& context, std::span<const PipelineWork> works,
                               const Model& model);

}  // namespace gputwin::study
