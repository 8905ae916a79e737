#pragma once

#include <vector>

#include "hardware/cost/collective_time.hpp"

namespace gputwin::inline hardware {

/// The points of a measured collective that tell of other groups too. A hump does not: it is where NCCL chose badly
/// for this one. Its sizes take far longer than a larger size, or than the curve's two ends lead the model to expect.
std::vector<CurvePoint> curve_without_humps(const Measurement& measurement, const GroupShape& group);

}  // namespace gputwin::inline hardware
