#pragma once

#include "workloads/jobs/scheduling/policy.hpp"

namespace gputwin::inline workloads {

/// The simulator reads these too, for what a switch costs. docs/sharing.md says where each default comes from.
struct GangSettings {
  Seconds slice{0.5};
  SwitchMethod method = SwitchMethod::broadcast;
  double loss = 0;
  int slots = 4;
  Seconds message_time{6.7e-3};
  Seconds jitter{1e-3};
  Seconds switch_cost;
  Seconds watch{60};
};

}  // namespace gputwin::inline workloads
