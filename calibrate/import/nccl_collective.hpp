#pragma once

#include <optional>
#include <string>

#include "base/limits.hpp"
#include "calibrate/import/findings.hpp"
#include "calibrate/import/nccl_log.hpp"

namespace gputwin::calibrate {

struct Identity {
  CollectiveOp op = CollectiveOp::all_reduce;
  /// How it is known, such as "from its columns"; empty where the log says so itself.
  std::string evidence;
};

/// Nothing for a test program that gputwin has no model of.
std::optional<CollectiveOp> collective_of_program(std::string_view program);

/// From the log, else from the columns and the file's name, else from the user. Throws where that leaves a choice.
Identity identify(const NcclRun& run, const ToolOutput& output, const ImportHints& hints);

struct RankRange {
  int least = 1;
  int most = limits::gpus;

  [[nodiscard]] bool holds(int ranks) const { return ranks >= least && ranks <= most; }
};

/// The numbers of ranks that the table itself allows.
RankRange ranks_in_table(const NcclRun& run, CollectiveOp op);

}  // namespace gputwin::calibrate
