#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"
#include "calibrate/import/findings.hpp"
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
  std::optional<std::size_t> failure;
  std::vector<std::size_t> broken_rows;
};

/// Tells whether the words are a whole row of a table, which is all that some excerpts keep.
bool is_nccl_row(const Words& words);

NcclLog parse_nccl_log(const ToolOutput& output);

struct RunCollective {
  CollectiveOp op = CollectiveOp::all_reduce;
  /// It says how `op` is known, such as "from its columns", and is empty where the log says so itself.
  std::string evidence;
};

/// Gives nothing for a test program that gputwin has no model of.
std::optional<CollectiveOp> collective_of_program(std::string_view program);

/// Asks the log, then the columns and the file's name, then the user. Throws where that leaves a choice.
RunCollective collective_of_run(const NcclRun& run, const ToolOutput& output, const ImportHints& hints);

struct RankRange {
  int least = 1;
  int most = limits::gpus;

  [[nodiscard]] bool holds(int ranks) const { return ranks >= least && ranks <= most; }
};

RankRange ranks_in_table(const NcclRun& run, CollectiveOp op);

/// Most servers with this GPU have so many, and few have more.
int usual_gpus_per_node(std::string_view gpu);

/// A run of nccl-tests had this many ranks, on this many nodes.
struct RankLayout {
  /// It is zero where nothing shows it.
  int ranks = 0;
  std::optional<int> nodes;
  /// The log has a Rank line for each.
  bool whole = false;
  std::vector<std::string> guesses;
};

/// People cut Rank lines in many ways, so this takes the layout that the table, the hosts and the devices all allow.
RankLayout layout_of(const NcclRun& run, CollectiveOp op, const ImportHints& hints);

}  // namespace gputwin::calibrate
