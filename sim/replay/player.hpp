#pragma once

#include <vector>

#include "sim/replay/replay_model.hpp"

namespace gputwin::sim {

struct PlayedTask {
  static constexpr int none = -1;

  /// Its own rank was ready for it at this time.
  Seconds start;
  Seconds end = Seconds::unlimited();
  /// The end of this task made it ready.
  int cause = none;
  /// A transfer began when this task, the last, was ready. There is none if it was over before this one was ready.
  int last_arrival = none;
};

/// Gives the times of each task. Transfers are flows that contend for links.
std::vector<PlayedTask> play(const ReplayModel& model);

}  // namespace gputwin::sim
