#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/scenario.hpp"
#include "sim/engine/flow_network.hpp"
#include "sim/replay/origin.hpp"

namespace gputwin::sim {

/// Traces bound to the target's hardware: what is left to find out is when things happen.
struct ReplayModel {
  /// A rank of the target, and the trace that it plays. Its tasks are that trace's operations, in order.
  struct Player {
    GpuId gpu = 0;
    const RankTrace* trace = nullptr;
    /// It stands for untraced ranks on another kind of GPU.
    bool copy = false;
    Seconds offset;
    int first_task = 0;
  };

  struct Task {
    int player = 0;
    /// Of all but transfers.
    Seconds duration;
    /// A position in `transfers`.
    std::optional<int> transfer;
  };

  /// Once its tasks are ready it takes `kept`, then `latency`, then its flow.
  struct Transfer {
    std::vector<int> tasks;
    /// The one task that a buffered send needs to begin.
    std::optional<int> sender;
    bool modelled = false;
    Seconds kept;
    Seconds latency;
    /// Alone on its route.
    Seconds flow_time;
    Bytes flow_bytes;
    int route = 0;
    Bytes size;
  };

  std::vector<Player> players;
  std::vector<Task> tasks;
  std::vector<Transfer> transfers;
  FlowNetwork network;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;

  [[nodiscard]] const TracedOp& op_of(int task) const {
    const Player& player = players[tasks[task].player];
    return player.trace->ops[task - player.first_task];
  }
};

ReplayModel make_replay_model(const Scenario& scenario, const TraceReplay& replay, const Origin& origin);

}  // namespace gputwin::sim
