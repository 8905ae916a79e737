#include "workloads/jobs/policies/switch_chooser.hpp"

#include <algorithm>

namespace gputwin::inline workloads {

void SwitchChooser::observe(const View& view) {
  const Seconds elapsed = view.now() - observed_at_;
  observed_at_ = view.now();
  if (!watched_.empty()) left_ -= elapsed;
  for (const auto& [job, duty, remaining] : watched_) {
    if (view.allocation(job) == nullptr) continue;
    Tally& tally = on_trial_ ? tallies_[job].on_trial : tallies_[job].usual;
    tally.work += remaining - view.progress(job).remaining;
    tally.time += elapsed * duty;
  }
}

/// The trial wins if the sum of GPUs * (after - before) / (after + before), over the jobs' speeds, is above zero.
bool SwitchChooser::trial_won() const {
  double gain = 0;
  for (const auto& [job, both] : tallies_) {
    const auto& [usual, tried] = both;
    if (!usual.time.positive() || !tried.time.positive()) continue;
    const double before = usual.work / usual.time;
    const double after = tried.work / tried.time;
    if (before + after > 0) gain += site_.demand(job).size() * (after - before) / (before + after);
  }
  return gain > 0;
}

void SwitchChooser::judge(const View& view) {
  // Trials then cost at most a hundredth of the time.
  constexpr double longest_hold = 100;
  const bool counts_differ = view.switch_counts().missed >= missed_ + 1;
  if (!on_trial_ && (counts_differ || !prefers_broadcast_)) {
    missed_ = view.switch_counts().missed;
    on_trial_ = true;
    left_ = gang_.watch;
    return;
  }
  if (on_trial_ && trial_won()) prefers_broadcast_ = !prefers_broadcast_;
  on_trial_ = false;
  hold_ = std::min(hold_ * 4, gang_.watch * longest_hold);
  left_ = hold_;
  tallies_.clear();
}

void SwitchChooser::choose(const View& view, const std::vector<Decisions::Turn>& sharing, Decisions& decisions) {
  decisions.switch_method = gang_.method;
  if (gang_.method != SwitchMethod::automatic) return;
  observe(view);
  if (left_ < gang_.watch * 1e-3) judge(view);
  decisions.switch_method = prefers_broadcast_ == on_trial_ ? SwitchMethod::unicast : SwitchMethod::broadcast;
  watched_.clear();
  for (const auto& [job, duty] : sharing) watched_.push_back({job, duty, view.progress(job).remaining});
  if (!sharing.empty()) decisions.wake_at = view.now() + left_;
}

}  // namespace gputwin::inline workloads
