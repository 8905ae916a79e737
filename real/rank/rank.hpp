#pragma once

#include <vector>

#include "formats/scenario.hpp"
#include "real/device/device.hpp"
#include "real/launch/meeting.hpp"
#include "real/launch/pulse.hpp"
#include "real/rank/messages.hpp"

namespace gputwin::real {

/// What a runner works with.
struct Rank {
  const Task& task;
  const Scenario& scenario;
  Device& device;
  Meeting& meeting;
  Pulse& pulse;

  [[nodiscard]] const Seat& seat() const { return task.seats[task.rank]; }
  /// By GPU of the cluster, the rank that plays it.
  [[nodiscard]] std::vector<int> ranks_of_gpus() const;
  /// Every rank, in the order of their GPUs.
  [[nodiscard]] Group everyone() const;
  /// The part of the device's free memory that is this rank's: CPU ranks share their host's. All ranks call it
  /// together.
  [[nodiscard]] Bytes available_memory() const;
};

/// The whole of a rank program.
int rank_main(const std::vector<std::string>& arguments, const Backend& backend);

}  // namespace gputwin::real
