#pragma once

#include <string_view>

#include "workloads/replay/replay.hpp"

namespace gputwin::traces {

/// Reads an MLCommons Chakra execution trace, which does not say its own rank. Errors do not name the file.
RankTrace read_chakra_trace(std::string_view bytes, int rank);

}  // namespace gputwin::traces
