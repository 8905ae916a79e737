#pragma once

#include <map>
#include <vector>

#include "workloads/jobs/policies/gang.hpp"

namespace gputwin::inline workloads {

/// This is gang scheduling's `auto`. It broadcasts for as long as the nodes' counts of switches agree. Once they differ
/// it tries the other method now and then, and keeps the one under which the same jobs got on faster.
class SwitchChooser {
 public:
  explicit SwitchChooser(const Site& site)
      : site_(site), gang_(site.policy_settings<GangSettings>()), hold_(gang_.watch), left_(hold_) {}

  /// Sets the method, and when to look again. `sharing` are the jobs that take turns from now on.
  void choose(const View& view, const std::vector<Decisions::Turn>& sharing, Decisions& decisions);

 private:
  struct Tally {
    Seconds work;
    /// Only the job's own turns count.
    Seconds time;
  };
  struct Tallies {
    Tally usual;
    Tally on_trial;
  };
  struct Watched {
    JobId job = 0;
    double duty = 1;
    Seconds remaining;
  };

  void observe(const View& view);
  void judge(const View& view);
  [[nodiscard]] bool trial_won() const;

  const Site& site_;
  const GangSettings& gang_;
  bool prefers_broadcast_ = true;
  bool on_trial_ = false;
  /// Trials are `hold_` apart. `left_` is what remains of that time or of the trial.
  Seconds hold_;
  Seconds left_;
  Seconds observed_at_;
  double missed_ = 0;
  std::vector<Watched> watched_;
  std::map<JobId, Tallies> tallies_;
};

}  // namespace gputwin::inline workloads
