#pragma once

#include <vector>

#include "base/units.hpp"

// How Gavel (Narayanan et al., OSDI 2020) divides the time of each GPU type among jobs.
namespace gputwin::inline workloads::gavel {

struct Claim {
  double gpus = 1;
  /// By GPU type; 0 where it cannot run.
  std::vector<double> speeds;
  double weight = 1;
  Seconds remaining;
};

struct Shares {
  /// By job and type, the part of the time that it should run there.
  std::vector<std::vector<double>> time;
  /// The least normalised throughput, or the makespan in seconds.
  double objective = 0;
};

// `gpus` is by type, and the claims are in order of arrival.

/// Each job in turn has all the time of its fastest type with room, until one fits nowhere.
Shares first_come(const std::vector<Claim>& claims, std::vector<double> gpus);
/// The least of the jobs' throughputs, each over what an even slice of the cluster would give it, is made largest.
Shares max_min_fair(const std::vector<Claim>& claims, const std::vector<double>& gpus);
Shares least_makespan(const std::vector<Claim>& claims, const std::vector<double>& gpus);

}  // namespace gputwin::inline workloads::gavel
