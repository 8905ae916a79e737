#include "workloads/jobs/policies/policies.hpp"
#include "workloads/jobs/scheduling/preemptive.hpp"

namespace gputwin::inline workloads {
namespace {

/// Shortest remaining time first. It knows every job's true length, so it shows what foresight would be worth.
class Srtf final : public PreemptivePolicy {
 public:
  Srtf(const Site& site, Placement& placement) : PreemptivePolicy(site, placement, WhenBlocked::stop) {}

 protected:
  double rank(JobId job, const View& view) override {
    return view.progress(job).remaining.value() / site().best_speed(job);
  }
};

}  // namespace

std::unique_ptr<Policy> make_srtf(const Site& site, Placement& placement) {
  return std::make_unique<Srtf>(site, placement);
}

}  // namespace gputwin::inline workloads
