#pragma once

#include <vector>

#include "workloads/training/program.hpp"

namespace gputwin::inline workloads {

/// Gives a ring for each tensor-parallel rank of a stage, over the GPUs that share its sequences.
GpuGroups context_rings(const std::vector<GpuId>& gpus, int cp);

/// Lays out the workers of a plan, and joins them with channels.
class Wiring {
 public:
  /// Adds a worker for each stage of each pipeline, with every channel but those for dense weights.
  Wiring(const Training& training, const Cluster& cluster, Program& program);

  [[nodiscard]] int worker_of(int pipeline, int stage) const { return first_workers_[pipeline] + stage; }
  /// Joins workers that hold copies of the same weights. Returns the number of rings.
  int connect_copies(const std::vector<int>& workers, const std::vector<int>& slots);

 private:
  void add_channel(Channel channel, const std::vector<int>& slots);
  void connect_within_stage(int worker, const Cluster& cluster);
  void connect_stages(int pipeline);
  void connect_experts(int stage);
  [[nodiscard]] int tp_of(int worker) const;
  /// Each group takes a GPU of every worker. The GPUs of a narrower worker serve in several groups.
  [[nodiscard]] GpuGroups across(const std::vector<int>& workers, Pattern pattern) const;

  const Training& training_;
  Program& program_;
  std::vector<int> first_workers_;
};

}  // namespace gputwin::inline workloads
