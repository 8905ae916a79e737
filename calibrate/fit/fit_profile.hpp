#pragma once

#include <optional>

#include "hardware/cluster.hpp"

namespace gputwin::calibrate {

/// Fits constants to the profile's measurements, in place of any that it had for the same. Gives each sample its
/// residual, flags outliers, and notes what an operator should look into. `network` is the kind, if it is known.
void fit_profile(Profile& profile, std::optional<NetworkKind> network = std::nullopt);

/// Averages over the samples that have a residual and no flag.
std::optional<double> mean_residual(const Measurement& measurement);

}  // namespace gputwin::calibrate
