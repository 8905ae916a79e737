#pragma once

#include <filesystem>
#include <vector>

#include "workloads/replay/replay.hpp"

namespace gputwin::traces {

/// One file, or a folder with one for each rank: PyTorch profiler or Chakra traces, packed with gzip or not. They come
/// in order of rank.
std::vector<RankTrace> read_execution_traces(const std::filesystem::path& path);

/// Reads the traces that the replay names.
void load_execution_traces(TraceReplay& replay);

}  // namespace gputwin::traces
