#include <algorithm>

#include "workloads/jobs/policies/policies.hpp"
#include "workloads/jobs/scheduling/preemptive.hpp"

namespace gputwin::inline workloads {
namespace {

/// Under least attained service, the job that has run for the shortest time goes first, whatever its size.
class Las final : public PreemptivePolicy {
 public:
  Las(const Site& site, Placement& placement) : PreemptivePolicy(site, placement, WhenBlocked::stop) {}

  Decisions decide(const View& view) override {
    Decisions decisions = PreemptivePolicy::decide(view);
    if (contended(decisions))
      decisions.wake_at = site().settings().round ? view.now() : view.now() + turn(view, decisions);
    return decisions;
  }

 protected:
  double rank(JobId job, const View& view) override { return view.progress(job).held.value(); }

 private:
  /// Says how long the jobs that run after these decisions go on before they are ranked again. None gets more than a
  /// tenth ahead, or spends more than a tenth on restarts; and as turns grow with the jobs' age, a long job has few.
  [[nodiscard]] Seconds turn(const View& view, const Decisions& decisions) const {
    constexpr double part = 0.1;
    constexpr Seconds shortest(60);
    Seconds youngest = Seconds::unlimited();
    for (const JobId job : view.running()) youngest = std::min(youngest, view.progress(job).held);
    for (const auto& [job, allocation] : decisions.starts) youngest = std::min(youngest, view.progress(job).held);
    const Scheduler& settings = site().settings();
    const Seconds restart = std::max({settings.start_cost, settings.preemption_cost, settings.migration_cost});
    return std::max({shortest, restart / part, youngest * part});
  }
};

}  // namespace

PolicyEntry las_policy() {
  return {.name = "las",
          .summary = "Least time run so far first, with preemption",
          .make = construct_policy<Las>,
          .rotates = true};
}

}  // namespace gputwin::inline workloads
