#pragma once

#include <map>
#include <vector>

#include "workloads/jobs/policies/gang.hpp"

namespace gputwin::inline workloads {

/// Gang scheduling's `auto`. It broadcasts for as long as the nodes' counts of switches agree. Once they differ it
/// tries the other method now and then, and keeps the one under which the same jobs got on faster.
class SwitchChooser {
 public:
  explicit SwitchChooser(const Site& site)
      : site_(site), gang_(site.policy_settings<GangSettings>()), hold_(gang_.watch), left_(hold_) {}

  /// Sets the method, and when to look again. `sharing` are the jobs that take turns from now on.
  void choose(const View& view, const std::vector<Decisions::Turn>& sharing, Decisions& decisions);

 private:
  struct Tally {
    Seconds work;
    /// Of its own turns.
    Seconds time;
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
  /// The time between trials, and what is left of that or of the trial.
  Seconds hold_;
  Seconds left_;
  Seconds observed_at_;
  double missed_ = 0;
  std::vector<Watched> watched_;
  /// By job: under the preferred method, and on trial.
  std::map<JobId, std::pair<Tally, Tally>> tallies_;
};

}  // namespace gputwin::inline workloads
