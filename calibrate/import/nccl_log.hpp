#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "calibrate/import/tool_output.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::calibrate {

/// One table of an nccl-tests log, as printed.
struct NcclRun {
  struct Rank {
    std::string host;
    std::string gpu;
    int device = 0;

    bool operator==(const Rank&) const = default;
  };
  struct Row {
    Bytes bytes;
    /// The size over that of `count` elements: the ranks, where the size is that of all of them together.
    std::optional<double> shares;
    Seconds time;
    std::optional<Seconds> in_place;
    Bandwidth bus;
    /// How far the true values may lie from the printed ones.
    Seconds time_rounding;
    Bandwidth bus_rounding;
  };

  /// Where it starts.
  std::size_t line = 0;
  /// The test program without `_perf`, if the log names it.
  std::string program;
  bool one_thread = false;
  /// The ranks were split into groups that ran side by side.
  bool split = false;
  bool wrong_results = false;
  std::map<int, Rank> ranks;
  /// Dots, or the user, say that Rank lines were left out.
  bool elided = false;
  /// Nothing without such a column; a blank cell is empty.
  std::optional<std::string> reduction;
  std::optional<std::string> root;
  std::vector<Row> rows;
};

struct NcclLog {
  std::vector<NcclRun> runs;
  std::optional<NetworkKind> network;
  std::optional<int> nics;
  /// The first line that tells of a failure.
  std::optional<std::size_t> failure;
  /// Rows of a table that could not be read.
  std::vector<std::size_t> broken_rows;
};

/// Whether the words are a whole row of a table, which is all that some excerpts keep.
bool is_nccl_row(const Words& words);

NcclLog parse_nccl_log(const ToolOutput& output);

}  // namespace gputwin::calibrate
