#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/training/step_model.hpp"

namespace gputwin::sim {

/// Gives the bodies of a role their times on the GPUs of a worker.
class BodyTimer {
 public:
  BodyTimer(const Training& training, const Cluster& cluster, const Program& program,
            const std::vector<double>& slowdowns);

  /// The GPU of the worker that needs longest for a step. Sets the busy share of each of its GPUs.
  GpuId find_pacer(const Worker& worker, std::vector<double>& busy_shares);
  /// Kernels, and the transfers of self-contained channels, are joined into as few pieces of work as can be.
  void time_bodies(int role, const std::vector<TimedChannel>& channels, TimedWorker& worker);

 private:
  struct BodyTimes {
    /// By operation; zero for all but kernels.
    std::vector<Seconds> kernels;
    bool measured = false;
  };
  struct RoleTimes {
    std::vector<BodyTimes> bodies;
    Seconds step;
  };

  const RoleTimes& times_of(int role, int gpu_type);
  [[nodiscard]] BodyTimes time_kernels(const Role& role, const Body& body, const GpuType& gpu) const;

  const Training& training_;
  const Cluster& cluster_;
  const Program& program_;
  const std::vector<double>& slowdowns_;
  /// The time lost to whichever GPU is slowest at the moment, over the compute time.
  double jitter_;
  std::map<std::pair<int, int>, RoleTimes> known_;
};

}  // namespace gputwin::sim
