#pragma once

#include <string>

#include "base/limits.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::inline formats {

/// It holds the counters of the whole cluster. Every other process is a GPU, numbered from 1.
inline constexpr int cluster_process = 2 * limits::gpus;

/// Chrome trace format: a process per GPU, a thread per stream, an event per line.
std::string write_timeline(const Timeline& timeline);

}  // namespace gputwin::inline formats
