#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "workloads/replay/replay.hpp"

namespace gputwin::traces {

/// The events of a profiler trace that a replay needs. Times count from the start of the first step.
struct ProfilerEvents {
  /// A call of the CUDA runtime or driver, on the host.
  struct Call {
    std::string name;
    std::string thread;
    Seconds start;
    Seconds end;
    /// A call shares this number with what it launched.
    std::int64_t correlation = 0;
  };

  struct Launched {
    /// The operation has its lane, its times and its transfer, but no links yet.
    TracedOp op;
    std::int64_t correlation = 0;
  };

  /// The trace has no operations yet.
  RankTrace trace;
  Seconds length;
  /// Both lists are in order of their starts.
  std::vector<Call> calls;
  std::vector<Launched> launched;
};

ProfilerEvents read_profiler_events(std::string_view text, int rank);

}  // namespace gputwin::traces
