#pragma once

#include <string>
#include <vector>

#include "workloads/replay/replay.hpp"

namespace gputwin::sim {

/// One transfer, as the traced ranks that took part in it recorded it.
struct MatchedTransfer {
  struct Member {
    /// Positions in the traces, and in that one's operations.
    int trace = 0;
    int op = 0;
  };

  /// The largest input of any member stands for all.
  TracedTransfer transfer;
  /// Empty for all, and where they are unknown.
  std::vector<int> ranks;
  std::vector<Member> members;
  /// Of the member that came last, which waited for no other.
  Seconds shortest = Seconds::unlimited();
};

struct Matching {
  /// Every transfer of every trace is in one.
  std::vector<MatchedTransfer> transfers;
  /// By trace, when it began after the first, by one clock.
  std::vector<Seconds> offsets;
  std::vector<std::string> warnings;
};

/// The ranks of a group issue its transfers in one order. Where the traces contradict that, each rank's stand alone.
Matching match_transfers(const std::vector<RankTrace>& traces);

}  // namespace gputwin::sim
