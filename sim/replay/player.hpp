#pragma once

#include <vector>

#include "sim/replay/replay_model.hpp"

namespace gputwin::sim {

struct PlayedTask {
  static constexpr int none = -1;

  /// When its own rank was ready for it.
  Seconds start;
  Seconds end = Seconds::unlimited();
  /// The task whose end made it ready.
  int cause = none;
  /// Of a transfer: the task that was ready last, and so let it begin. None if it was over before this task was ready.
  int opener = none;
};

/// By task. Transfers are flows that contend for links.
std::vector<PlayedTask> play(const ReplayModel& model);

}  // namespace gputwin::sim
