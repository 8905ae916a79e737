#pragma once

#include <map>
#include <vector>

#include "workloads/jobs/scheduling/priority.hpp"

namespace gputwin::inline workloads {

/// Cuts idle MIG cards anew for the jobs at the front of the queue that no free GPU suits.
class Recutter {
 public:
  struct Card {
    int type = 0;
    Seconds time;
    /// The card could have any of `slots`, and has those that are `present`.
    std::vector<GpuId> slots;
    std::vector<GpuId> present;
  };

  explicit Recutter(const Site& site);

  /// Adds to what the policy has decided.
  void add_recuts(const View& view, Decisions& decisions);

 private:
  const Site& site_;
  std::vector<Card> cards_;
  /// This repeats the policy's own order.
  PriorityQueue queue_;
  std::vector<bool> waiting_;
};

}  // namespace gputwin::inline workloads
