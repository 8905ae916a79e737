#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "hardware/network/links.hpp"
#include "workloads/jobs/jobs_result.hpp"
#include "workloads/jobs/policies/gang.hpp"

namespace gputwin::sim {

/// Finds what taking turns costs under gang scheduling. It works with mean rates, so short slices cost no events.
class Switching {
 public:
  Switching(const Site& site, const Links& links)
      : site_(site),
        links_(links),
        gang_(site.policy_settings<GangSettings>()),
        knows_gpu_memory_(std::ranges::any_of(site.list().jobs,
                                              [](const Job& job) { return job.model || job.gpu_memory.positive(); })) {}

  void advance_to(Seconds now);
  /// Takes in who shares GPUs after a decision. Says whether that changes the cost to jobs that were sharing before.
  bool update(const View& view, SwitchMethod method);

  /// Gives the part of its turns in which all the nodes of a job that shares are in its slot.
  [[nodiscard]] double useful_share(JobId job, const Allocation& allocation) const;
  [[nodiscard]] const SwitchCounts& counts() const { return counts_; }
  /// Gives nothing if no jobs ever took turns.
  [[nodiscard]] std::optional<GangFigures> figures() const;

 private:
  /// A switch lasts from the first of so many nodes leaving a slot to the last being in the next.
  [[nodiscard]] Seconds switch_time(int nodes) const;
  [[nodiscard]] Seconds period() const { return gang_.slice + switch_time(nodes_) + longest_swap_; }

  const Site& site_;
  const Links& links_;
  const GangSettings& gang_;
  bool knows_gpu_memory_;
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
