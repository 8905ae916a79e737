#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calibrate/import/findings.hpp"
#include "calibrate/import/nccl_log.hpp"

namespace gputwin::calibrate {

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
