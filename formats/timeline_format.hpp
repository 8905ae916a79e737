#pragma once

#include <string>

#include "base/limits.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::inline formats {

/// This process holds the counters of the whole cluster. Every other process is a GPU, numbered from 1.
inline constexpr int cluster_process = 2 * limits::gpus;

/// Writes the Chrome trace format, with a process for each GPU, a thread for each stream and an event on each line.
std::string write_timeline(const Timeline& timeline);

}  // namespace gputwin::inline formats
