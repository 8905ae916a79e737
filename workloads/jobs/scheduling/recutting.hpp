#pragma once

#include <map>
#include <vector>

#include "workloads/jobs/scheduling/priority.hpp"

namespace gputwin::inline workloads {

/// Cuts idle MIG cards anew for the jobs at the front of the queue that no free GPU suits.
class Recutter {
 public:
  /// A card that may be cut anew.
  struct Card {
    int type = 0;
    Seconds time;
    /// All that it could have, and those that it has.
    std::vector<GpuId> slots;
    std::vector<GpuId> present;
  };

  explicit Recutter(const Site& site);

  /// Adds to what the policy has decided.
  void add_recuts(const View& view, Decisions& decisions);

 private:
  const Site& site_;
  std::vector<Card> cards_;
  /// The same order as the policy's.
  PriorityQueue queue_;
  std::vector<bool> waiting_;
};

}  // namespace gputwin::inline workloads
