#pragma once

#include <algorithm>
#include <vector>

#include "sim/engine/flow_network.hpp"

namespace gputwin::sim {

/// Says what one unit of a job's work takes where it runs, on nominal GPUs at full power and with no neighbours.
struct WorkProfile {
  /// Each GPU spends these times in kernels, and in transfers that no kernel hides.
  std::vector<Seconds> kernels;
  std::vector<Seconds> transfers;
  /// The time is `fixed` plus `exposure` times the kernels of the busiest GPU.
  Seconds fixed;
  double exposure = 1;
  /// Each weight is the bytes that cross the link.
  std::vector<LinkLoad> traffic;

  [[nodiscard]] Seconds time(Seconds busiest) const { return std::max(fixed + busiest * exposure, busiest); }
};

}  // namespace gputwin::sim
