#include "workloads/jobs/scheduling/preemptive.hpp"

#include <algorithm>

namespace gputwin::inline workloads {
namespace {

/// Walks the running jobs by rank. Those that have been passed are safe; the others may be stopped.
class RunningWalk {
 public:
  RunningWalk(std::vector<Queue::Key> keys, const View& view, Draft& draft)
      : keys_(std::move(keys)), view_(view), draft_(draft) {
    std::ranges::sort(keys_);
    for (const auto& [rank, job] : keys_) preemptible_gpus_ += gpus_of(job);
  }

  [[nodiscard]] bool done() const { return next_ == keys_.size(); }
  [[nodiscard]] const Queue::Key& key() const { return keys_[next_]; }

  /// Moves past the next job, and says whether it keeps its GPUs.
  bool pass() {
    const JobId job = key().second;
    ++next_;
    if (draft_.allocation(job) == nullptr) return draft_.try_keep(job);
    preemptible_gpus_ -= gpus_of(job);
    return true;
  }

  /// Starts the job, and stops as few as it takes. If stopping all would not do, none is stopped.
  bool make_room_for(JobId job, const Demand& demand) {
    if (demand.share == whole_gpu && draft_.pool().idle_gpus() + preemptible_gpus_ < demand.gpus) return false;
    std::vector<JobId> stopped;
    bool started = draft_.try_start(job);
    for (std::size_t last = keys_.size(); !started && last > next_; --last) {
      const JobId victim = keys_[last - 1].second;
      if (draft_.allocation(victim) == nullptr) continue;
      draft_.stop(victim);
      stopped.push_back(victim);
      started = draft_.try_start(job);
    }
    std::ranges::reverse(stopped);
    for (const JobId victim : stopped) {
      if (!draft_.try_keep(victim)) preemptible_gpus_ -= gpus_of(victim);
    }
    return started;
  }

  /// Stops those that run where the blocked job would.
  void stop_rivals_of(const Demand& blocked) {
    for (std::size_t index = next_; index < keys_.size(); ++index) {
      const JobId job = keys_[index].second;
      const Allocation* held = draft_.allocation(job);
      if (held == nullptr || !draft_.pool().layout().in_partition(held->hosts.front().node, blocked.partition))
        continue;
      preemptible_gpus_ -= gpus_of(job);
      draft_.stop(job);
    }
  }

 private:
  [[nodiscard]] int gpus_of(JobId job) const { return static_cast<int>(view_.allocation(job)->gpus.size()); }

  std::vector<Queue::Key> keys_;
  const View& view_;
  Draft& draft_;
  std::size_t next_ = 0;
  int preemptible_gpus_ = 0;
};

void pass_waiting(Queue::Walk& waiting, bool started) {
  if (started) {
    waiting.remove();
  } else {
    waiting.skip_lane();
  }
}

}  // namespace

std::vector<Queue::Key> PreemptivePolicy::running_after(const Queue::Key& first, const View& view) {
  std::vector<Queue::Key> keys;
  for (const JobId job : view.running()) {
    if (const Queue::Key key{rank(job, view), job}; key > first) keys.push_back(key);
  }
  return keys;
}

Decisions PreemptivePolicy::decide(const View& view) {
  for (const JobId job : view.joined()) queue_.add({.job = job, .rank = rank(job, view)}, site_.demand(job));
  Draft draft(view, site_, placement_);
  Queue::Walk waiting(queue_);
  // Ranking the running jobs is the costly part, and needless while those that wait fit.
  while (!waiting.done() && draft.try_start(waiting.job())) waiting.remove();
  RunningWalk running(waiting.done() ? std::vector<Queue::Key>() : running_after(waiting.key(), view), view, draft);
  while (!waiting.done() || !running.done()) {
    const bool from_queue = running.done() || (!waiting.done() && waiting.key() < running.key());
    const JobId job = from_queue ? waiting.job() : running.key().second;
    if (!from_queue && running.pass()) continue;
    const bool started = running.make_room_for(job, site_.demand(job));
    if (from_queue) pass_waiting(waiting, started);
    if (started || when_blocked_ == WhenBlocked::skip) continue;
    if (!site_.settings().sticky) running.stop_rivals_of(site_.demand(job));
    if (!draft.close_partition(site_.demand(job))) break;
  }
  draft.reshuffle([&](JobId job) { return rank(job, view); });
  return draft.decisions();
}

}  // namespace gputwin::inline workloads
