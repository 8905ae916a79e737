#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "calibrate/import/tool_output.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::calibrate {

/// A run is one table of an nccl-tests log, as printed.
struct NcclRun {
  struct Rank {
    std::string host;
    std::string gpu;
    int device = 0;

    bool operator==(const Rank&) const = default;
  };
  struct Row {
    Bytes bytes;
    /// This is the size over that of `count` elements: the ranks, where the size is that of all of them together.
    std::optional<double> shares;
    Seconds time;
    std::optional<Seconds> in_place;
    Bandwidth bus;
    /// The true values may lie this far from the printed ones.
    Seconds time_rounding;
    Bandwidth bus_rounding;
  };

  /// The run starts on this line.
  std::size_t line = 0;
  /// This is the test program without `_perf`, if the log names it.
  std::string program;
  bool one_thread = false;
  /// The ranks were split into groups that ran side by side.
  bool split = false;
  bool wrong_results = false;
  std::map<int, Rank> ranks;
  /// Dots, or the user, say that Rank lines were left out.
  bool elided = false;
  /// These are absent without such a column, and empty for a blank cell.
  std::optional<std::string> reduction;
  std::optional<std::string> root;
  std::vector<Row> rows;
};

struct NcclLog {
  std::vector<NcclRun> runs;
  std::optional<NetworkKind> network;
  std::optional<int> nics;
  /// This is the first line that tells of a failure.
  std::optional<std::size_t> failure;
  /// These are rows of a table that could not be read.
  std::vector<std::size_t> broken_rows;
};

/// Tells whether the words are a whole row of a table, which is all that some excerpts keep.
bool is_nccl_row(const Words& words);

NcclLog parse_nccl_log(const ToolOutput& output);

}  // namespace gputwin::calibrate
