#pragma once

#include <optional>

#include "study/plan/estimate.hpp"

namespace gputwin::study {

/// Cuts the layers and shares the batch so that all stages take about as long, as far as the space allows. Nothing
/// if the batch cannot be divided in this way.
std::optional<PlanDraft> balance(Estimator& estimator, const PlanContext& context, Batching batching,
                                 const Space& space);

}  // namespace gputwin::study
