#pragma once

#include <string>
#include <vector>

#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// Lists what a valid training gives to no effect.
std::vector<std::string> warnings_about(const Training& training, const Cluster& cluster);

/// Lists the guesses that depend on the plan, which the planner may change after the file has been read.
std::vector<std::string> assumptions_about(const Training& training, const Cluster& cluster);

/// Lists all the guesses about the training of a job, which may get any of the cluster's GPUs.
std::vector<std::string> assumptions_about_job(const Training& training, const Cluster& cluster);

}  // namespace gputwin::inline workloads
