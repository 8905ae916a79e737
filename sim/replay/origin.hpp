#pragma once

#include <string>
#include <vector>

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

}  // namespace gputwin::sim
