#pragma once

#include <vector>

namespace gputwin::inline workloads {

/// As in PAL, each slowdown becomes the centre of its bin, so that GPUs that differ by noise count as alike and
/// can be chosen for locality. There are two bins, and one more for each GPU three deviations above the mean.
std::vector<double> binned(const std::vector<double>& slowdowns);

}  // namespace gputwin::inline workloads
