#pragma once

#include <vector>

#include "study/plan/estimate.hpp"

namespace gputwin::study {

/// The valid drafts that one small change makes of this one, on the same layout: another option, another microbatch,
/// a layer moved between stages, or samples between pipelines.
std::vector<PlanDraft> nearby_drafts(const PlanDraft& draft, PlanLayout& layout, Estimator& estimator,
                                     const Space& space);

}  // namespace gputwin::study
