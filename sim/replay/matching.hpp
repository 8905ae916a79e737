#pragma once

#include <string>
#include <vector>

#include "workloads/replay/replay.hpp"

namespace gputwin::sim {

/// This is one transfer, as the traced ranks that took part in it recorded it.
struct MatchedTransfer {
  struct Member {
    /// These are positions among the traces, and among the operations of that trace.
    int trace = 0;
    int op = 0;
  };

  /// The largest input of any member stands for all.
  TracedTransfer transfer;
  /// The list is empty where all ranks take part, and where they are unknown.
  std::vector<int> ranks;
  std::vector<Member> members;
  /// This is the time of the member that came last, which waited for no other.
  Seconds shortest = Seconds::unlimited();
};

struct Matching {
  /// Every transfer of every trace is in one.
  std::vector<MatchedTransfer> transfers;
  /// Each trace began this long after the first, by one clock.
  std::vector<Seconds> offsets;
  std::vector<std::string> warnings;
};

/// The ranks of a group issue its transfers in one order. Where the traces contradict that, each rank's stand alone.
Matching match_transfers(const std::vector<RankTrace>& traces);

}  // namespace gputwin::sim
