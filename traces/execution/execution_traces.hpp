#pragma once

#include <filesystem>
#include <vector>

#include "workloads/replay/replay.hpp"

namespace gputwin::traces {

/// Reads one file, or a folder with one for each rank, and gives the traces in order of rank. They are the PyTorch
/// profiler's or Chakra's, packed with gzip or not.
std::vector<RankTrace> read_execution_traces(const std::filesystem::path& path);

}  // namespace gputwin::traces
