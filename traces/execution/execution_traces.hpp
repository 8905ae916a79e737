#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "workloads/replay/replay.hpp"

namespace gputwin::traces {

/// Reads one file, or a folder with one for each rank, and gives the traces in order of rank. They are the PyTorch
/// profiler's or Chakra's, packed with gzip or not.
std::vector<RankTrace> read_execution_traces(const std::filesystem::path& path);

// `read_execution_traces` rests on the functions below, whose errors do not name the file.

/// Reads what torch.profiler exports. `rank` applies if the trace names none.
RankTrace read_profiler_trace(std::string_view text, int rank);
/// Reads an MLCommons Chakra execution trace, which does not say its own rank.
RankTrace read_chakra_trace(std::string_view bytes, int rank);

/// The rank that a trace's file name suggests. It counts only where the trace does not state one.
struct FileRank {
  int rank = 0;
  /// The name does not call its number a rank, so it might as well be a step or a model's size.
  bool guessed = false;
};

/// A name states a rank as `rank3.json` or Chakra's `step.3.et` do. Otherwise a lone file is rank 0, and several files
/// are told apart by the last number in which their names differ.
std::vector<FileRank> ranks_in_names(const std::vector<std::filesystem::path>& files);

}  // namespace gputwin::traces
