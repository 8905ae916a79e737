#pragma once

#include <string_view>

#include "workloads/replay/replay.hpp"

namespace gputwin::traces {

/// Reads what torch.profiler exports. `rank` applies if the trace names none. Errors do not name the file.
RankTrace read_profiler_trace(std::string_view text, int rank);

}  // namespace gputwin::traces
