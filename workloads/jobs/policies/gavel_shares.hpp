#pragma once

#include <vector>

#include "base/units.hpp"

// These functions divide the time of each GPU type among jobs, as Gavel does (Narayanan et al., OSDI 2020).
namespace gputwin::inline workloads::gavel {

struct Claim {
  double gpus = 1;
  /// The job has a speed for each GPU type, which is 0 where it cannot run.
  std::vector<double> speeds;
  double weight = 1;
  Seconds remaining;
};

struct Shares {
  /// Each job should run on each type for this part of the time.
  std::vector<std::vector<double>> time;
  /// This is the least normalised throughput, or the makespan in seconds.
  double objective = 0;
};

// `gpus` is by type, and the claims are in order of arrival.

/// Each job in turn has all the time of its fastest type with room, until one fits nowhere.
Shares first_come(const std::vector<Claim>& claims, std::vector<double> gpus);
/// The least of the jobs' throughputs, each over what an even slice of the cluster would give it, is made largest.
Shares max_min_fair(const std::vector<Claim>& claims, const std::vector<double>& gpus);
/// The least of the jobs' throughputs, each over its remaining work, is made largest. The makespan is its inverse.
Shares least_makespan(const std::vector<Claim>& claims, const std::vector<double>& gpus);

}  // namespace gputwin::inline workloads::gavel
