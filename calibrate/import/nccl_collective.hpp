#pragma once

#include <optional>
#include <string>

#include "base/limits.hpp"
#include "calibrate/import/findings.hpp"
#include "calibrate/import/nccl_log.hpp"

namespace gputwin::calibrate {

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

/// Gives the numbers of ranks that the table itself allows.
RankRange ranks_in_table(const NcclRun& run, CollectiveOp op);

}  // namespace gputwin::calibrate
