#include <algorithm>

#include "sim/training/executor.hpp"

namespace gputwin::sim {

Recorder::Recorder(const StepModel& model, const Recording& recording)
    : recording_(recording), workers_(static_cast<int>(model.workers.size())) {
  if (recording.workers.empty()) return;
  tracks_.resize(model.workers.size() + model.channels.size());
  for (int worker = 0; worker < workers_; ++worker) {
    if (!recording.workers[worker]) continue;
    tracks_[worker].wanted = true;
    for (const int channel : model.workers[worker].channels) {
      if (channel != Worker::no_channel) tracks_[workers_ + channel].wanted = true;
    }
  }
}

void Recorder::add(const Activity& activity) {
  if (tracks_.empty()) return;
  Track& track = tracks_[activity.worker != Activity::none ? activity.worker : workers_ + activity.channel];
  if (!track.wanted) return;
  if (activity.worker != Activity::none && !track.first.empty()) {
    Activity& latest = track.last.empty() ? track.first.back() : track.last.back();
    if (latest.call == activity.call && latest.end == activity.start) {
      latest.end = activity.end;
      latest.communication += activity.communication;
      latest.launch += activity.launch;
      latest.waiting += activity.waiting;
      return;
    }
  }
  const std::size_t half = std::max<std::size_t>(1, recording_.most_activities / 2);
  if (track.first.size() < half) {
    track.first.push_back(activity);
    return;
  }
  track.last.push_back(activity);
  if (track.last.size() > half) {
    const Seconds gap_start = track.last.front().start - track.last.front().left_out_before;
    track.last.pop_front();
    track.last.front().left_out_before = track.last.front().start - gap_start;
    abridged_ = true;
  }
}

void Recorder::extend(CriticalPath& path, const Activity& activity) {
  if (!recording_.critical_chain) return;
  links_.push_back({path.link, activity});
  path.link = static_cast<int>(links_.size()) - 1;
}

void Recorder::finish(StepRecord& record) const {
  for (int link = record.critical_path.link; link != Activity::none; link = links_[link].previous) {
    record.critical_chain.push_back(links_[link].activity);
  }
  std::ranges::reverse(record.critical_chain);
  for (const Track& track : tracks_) {
    record.activities.insert(record.activities.end(), track.first.begin(), track.first.end());
    record.activities.insert(record.activities.end(), track.last.begin(), track.last.end());
  }
  record.abridged = abridged_;
}

}  // namespace gputwin::sim
