#pragma once

#include <string>

#include "formats/scenario.hpp"
#include "workloads/replay/replay.hpp"

namespace gputwin::cli {

/// The name, the traces and the GPUs, in a few lines.
std::string describe_replay(const Scenario& scenario, const TraceReplay& replay);
/// The result of a recorded run's replay as people read it.
std::string summarize(const ReplayResult& result);

}  // namespace gputwin::cli
