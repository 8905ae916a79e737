#pragma once

#include <string_view>

#include "workloads/replay/replay.hpp"

namespace gputwin::traces {

/// What torch.profiler exports, in Chrome's trace format. `rank` applies if it names none. Errors do not name the file.
RankTrace read_profiler_trace(std::string_view text, int rank);

}  // namespace gputwin::traces
