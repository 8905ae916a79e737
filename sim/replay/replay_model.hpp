#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/scenario.hpp"
#include "sim/engine/flow_network.hpp"
#include "workloads/replay/replay.hpp"

namespace gputwin::sim {

/// A run was recorded on this, as the scenario says or else as far as the traces tell.
struct Origin {
  int ranks = 1;
  /// Its first GPUs are those of the ranks.
  Cluster cluster;
  /// Where the GPU is unknown the cluster has the target's, and kernels keep their times.
  bool knows_gpu = true;
  std::vector<std::string> assumed;
};

Origin find_origin(const TraceReplay& replay, const Cluster& target);

/// This tells how long a recorded kernel or copy takes on another GPU.
class KernelScale {
 public:
  KernelScale(const GpuType& from, const GpuType& to, double slowdown);

  /// Gives latency + (recorded time - latency) x factor. A kernel shorter than the latency keeps its time.
  [[nodiscard]] Seconds of(const TracedOp& op) const;

 private:
  /// Starting and draining a kernel takes about as long on any GPU.
  Seconds latency_;
  std::array<double, precision_names.size()> arithmetic_{};
  double memory_;
  double host_copy_;
};

/// The model binds the traces to the target's hardware. What is left to find out is when things happen.
struct ReplayModel {
  /// A rank of the target plays one trace. Its tasks are that trace's operations, in order.
  struct PlayedRank {
    GpuId gpu = 0;
    const RankTrace* trace = nullptr;
    /// A copy stands for untraced ranks on another kind of GPU.
    bool copy = false;
    Seconds offset;
    int first_task = 0;
  };

  struct Task {
    int played_rank = 0;
    /// A transfer takes its time from `transfers` instead.
    Seconds duration;
    /// This is a position in `transfers`.
    std::optional<int> transfer;
  };

  /// Once its tasks are ready it takes `kept`, then `latency`, then its flow.
  struct Transfer {
    std::vector<int> tasks;
    /// A buffered send needs only this task to begin.
    std::optional<int> sender;
    bool modelled = false;
    Seconds kept;
    Seconds latency;
    /// The flow takes this long when it is alone on its route.
    Seconds flow_time;
    Bytes flow_bytes;
    int route = 0;
    Bytes size;
  };

  std::vector<PlayedRank> played_ranks;
  std::vector<Task> tasks;
  std::vector<Transfer> transfers;
  FlowNetwork network;
  std::vector<std::string> warnings;
  std::vector<std::string> assumed;

  [[nodiscard]] const TracedOp& op_of(int task) const {
    const PlayedRank& played_rank = played_ranks[tasks[task].played_rank];
    return played_rank.trace->ops[task - played_rank.first_task];
  }
};

ReplayModel make_replay_model(const Scenario& scenario, const TraceReplay& replay, const Origin& origin);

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
