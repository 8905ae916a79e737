#pragma once

#include <span>
#include <vector>

#include "study/plan/estimate.hpp"

namespace gputwin::study {

/// The layers of each stage that make the slowest stage fastest within memory, for crews of one depth that share the
/// cuts. If none fit, those that come nearest.
std::vector<int> balanced_cuts(Estimator& estimator, const Setting& setting, std::span<const Crew> crews,
                               const Model& model);

}  // namespace gputwin::study
