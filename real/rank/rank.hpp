#pragma once

#include <vector>

#include "formats/scenario.hpp"
#include "real/device/device.hpp"
#include "real/session/heartbeat.hpp"
#include "real/session/messages.hpp"
#include "real/session/rendezvous.hpp"

namespace gputwin::real {

/// Holds all that a runner works with.
struct Rank {
  const Task& task;
  const Scenario& scenario;
  Device& device;
  Rendezvous& rendezvous;
  Heartbeat& heartbeat;

  [[nodiscard]] const RankPlacement& placement() const { return task.placements[task.rank]; }
  /// Gives the rank that plays each GPU of the cluster, or -1.
  [[nodiscard]] std::vector<int> ranks_of_gpus() const;
  /// Gives every rank, in the order of their GPUs.
  [[nodiscard]] Group everyone() const;
  /// Gives this rank's part of the device's free memory, since CPU ranks share their host's. All ranks call it
  /// together.
  [[nodiscard]] Bytes available_memory() const;
};

}  // namespace gputwin::real
