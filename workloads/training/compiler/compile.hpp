#pragma once

#include "workloads/training/program.hpp"

namespace gputwin::inline workloads {

/// Turns a checked plan into what every GPU does in one step.
Program compile(const Training& training, const Cluster& cluster);

}  // namespace gputwin::inline workloads
