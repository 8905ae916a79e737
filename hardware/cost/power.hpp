#pragma once

#include <vector>

#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

/// A GPU runs like this under a power limit.
struct OperatingPoint {
  Watts busy_power;
  /// Its kernels take this many times as long as at full power.
  double slowdown = 1;
};

OperatingPoint operating_point(const GpuType& gpu, Watts limit);

struct BusyGpus {
  GpuId like = 0;
  int count = 0;
};

/// Gives the largest common share, up to 1, of their draw above idle that the power budget leaves the busy GPUs.
double budget_share(const Cluster& cluster, const std::vector<BusyGpus>& busy);
/// Gives what a GPU may draw at that share, and within the limit that its node sets.
Watts limit_at(double share, GpuId gpu, const Cluster& cluster);
/// Divides what these GPUs get at that share so that all finish together as soon as can be. `times` has each one's
/// time for its part of the work at full power.
std::vector<Watts> balanced_limits(double share, const std::vector<GpuId>& gpus, const std::vector<double>& times,
                                   const Cluster& cluster);

/// Gives each GPU the limit that its node sets, lowered where need be to one common share of the draw above idle, so
/// that the busy GPUs and the idle rest stay within the power budget of the cluster.
std::vector<Watts> power_limits(const Cluster& cluster, const std::vector<GpuId>& busy);

}  // namespace gputwin::inline hardware
