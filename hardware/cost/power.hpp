#pragma once

#include <vector>

#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

/// How a GPU runs under a power limit.
struct OperatingPoint {
  Watts busy_power;
  /// Of its kernels; 1 at full power.
  double slowdown = 1;
};

OperatingPoint operating_point(const GpuType& gpu, Watts limit);

/// So many busy GPUs like this one.
struct BusyGpus {
  GpuId like = 0;
  int count = 0;
};

/// The largest common share of their draw above idle that the cluster's power budget leaves the busy GPUs; at most 1.
double budget_share(const Cluster& cluster, const std::vector<BusyGpus>& busy);
/// What a GPU may draw at that share, and within the limit that its node sets.
Watts limit_at(double share, GpuId gpu, const Cluster& cluster);
/// Divides what these GPUs get at that share so that all finish together as soon as can be. `times` has each one's
/// time for its part of the work at full power.
std::vector<Watts> balanced_limits(double share, const std::vector<GpuId>& gpus, const std::vector<double>& times,
                                   const Cluster& cluster);

/// By GPU, the limit that its node sets, lowered where need be to one common share of the draw above idle, so that
/// the busy GPUs and the idle rest stay within the power budget of the cluster.
std::vector<Watts> power_limits(const Cluster& cluster, const std::vector<GpuId>& busy);

}  // namespace gputwin::inline hardware
