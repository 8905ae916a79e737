#pragma once

#include <map>
#include <optional>

#include "workloads/jobs/jobs_result.hpp"
#include "workloads/jobs/policies/gang.hpp"

namespace gputwin::sim {

/// Finds what taking turns costs under gang scheduling. It works with mean rates, so short slices cost no events.
class Switching {
 public:
  explicit Switching(const Site& site) : gang_(site.policy_settings<GangSettings>()), layout_(site.layout()) {}

  void advance_to(Seconds now);
  /// Takes in who shares GPUs after a decision, and how long each waits at a switch for GPU memory to be swapped. Says
  /// whether that changes the cost to jobs that were sharing before.
  bool update(const View& view, SwitchMethod method, std::map<JobId, Seconds> swaps);

  /// Gives the part of its turns in which all the nodes of a job that shares are in its slot.
  [[nodiscard]] double useful_share(JobId job, const Allocation& allocation) const;
  [[nodiscard]] const SwitchCounts& counts() const { return counts_; }
  /// Gives nothing if no jobs ever took turns.
  [[nodiscard]] std::optional<GangFigures> figures() const;

 private:
  /// A switch lasts from the first of so many nodes leaving a slot to the last being in the next.
  [[nodiscard]] Seconds switch_time(int nodes) const;
  [[nodiscard]] Seconds period() const { return gang_.slice + switch_time(nodes_) + longest_swap_; }

  const GangSettings& gang_;
  const Layout& layout_;
  SwitchMethod method_ = SwitchMethod::broadcast;
  /// So many nodes switch.
  int nodes_ = 0;
  std::map<JobId, Seconds> swaps_;
  Seconds longest_swap_;
  Seconds now_;
  SwitchCounts counts_;
  double switches_ = 0;
  double broadcasts_ = 0;
  Seconds time_switching_;
};

}  // namespace gputwin::sim
