#pragma once

#include <string>
#include <vector>

#include "workloads/jobs/job.hpp"

namespace gputwin::inline workloads {

/// Lists what valid jobs and their scheduler give to no effect.
std::vector<std::string> warnings_about(const JobList& list, const Cluster& cluster);

std::vector<GpuId> gpus_in_use(const JobList& list, const Cluster& cluster);

/// Lists what the result rests on and nobody stated.
std::vector<std::string> assumptions_of(const JobList& list, const Cluster& cluster);

}  // namespace gputwin::inline workloads
