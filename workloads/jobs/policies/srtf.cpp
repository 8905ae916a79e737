#include "workloads/jobs/policies/policies.hpp"
#include "workloads/jobs/scheduling/preemptive.hpp"

namespace gputwin::inline workloads {
namespace {

/// The shortest remaining time goes first. The policy knows the true lengths, so it shows what foresight is worth.
class Srtf final : public PreemptivePolicy {
 public:
  Srtf(const Site& site, Placement& placement) : PreemptivePolicy(site, placement, WhenBlocked::stop) {}

 protected:
  double rank(JobId job, const View& view) override {
    return view.progress(job).remaining.value() / site().best_speed(job);
  }
};

}  // namespace

PolicyEntry srtf_policy() {
  return {.name = "srtf", .summary = "Shortest remaining time first, with preemption", .make = construct_policy<Srtf>};
}

}  // namespace gputwin::inline workloads
