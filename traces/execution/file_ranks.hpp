#pragma once

#include <filesystem>
#include <vector>

namespace gputwin::traces {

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
