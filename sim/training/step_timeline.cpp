#include "sim/training/step_timeline.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/timeline_counters.hpp"
#include "cost/memory.hpp"
#include "sim/training/executor.hpp"
#include "sim/training/step_counters.hpp"
#include "strategy/training/labels.hpp"

namespace gputwin {
namespace {

/// By GPU, its worker in the program.
std::map<GpuId, int> choose_gpus(const SimulatedStep& step, std::size_t most) {
  const Program& program = step.program;
  std::vector<std::pair<GpuId, int>> all;
  for (int worker = 0; worker < std::ssize(program.workers); ++worker) {
    for (const GpuId gpu : program.workers[worker].gpus) all.emplace_back(gpu, worker);
  }
  std::ranges::sort(all);
  if (all.size() <= most) return {all.begin(), all.end()};
  std::map<GpuId, Seconds> time_on_chain;
  for (const Activity& link : step.critical_chain) {
    if (link.worker != Activity::none) time_on_chain[step.model.workers[link.worker].pacer] += link.end - link.start;
  }
  std::vector<std::pair<GpuId, Seconds>> critical(time_on_chain.begin(), time_on_chain.end());
  std::ranges::sort(critical, {}, [](const auto& entry) { return std::pair(-entry.second.value(), entry.first); });
  critical.resize(std::min(critical.size(), most * 3 / 4));
  std::map<GpuId, int> chosen;
  for (const auto& [gpu, time] : critical) chosen.insert(*std::ranges::lower_bound(all, std::pair(gpu, 0)));
  const std::size_t samples = most - chosen.size();
  for (std::size_t sample = 0; sample < samples; ++sample)
    chosen.insert(all[sample * (all.size() - 1) / std::max<std::size_t>(1, samples - 1)]);
  return chosen;
}

/// Turns the activities of classes of workers and channels into the tracks of single GPUs.
class TrackWriter {
 public:
  TrackWriter(const SimulatedStep& step, const StepRecord& record) : step_(step), model_(step.model) {
    for (const Activity& link : step.critical_chain) critical_[{link.worker, link.channel}].insert(link.start);
    for (const Activity& activity : record.activities)
      activities_[{activity.worker, activity.channel}].push_back(activity);
  }

  const std::vector<Activity>& passes_of(int worker) {
    return activities_[{model_.class_of_worker[worker], Activity::none}];
  }

  GpuTrack track_of(GpuId gpu, int worker) {
    const GpuLabels labels(*model_.cluster, step_.program, step_.program.workers[worker], gpu);
    const int timed = model_.class_of_worker[worker];
    const std::vector<int>& channels = model_.workers[timed].channels;
    GpuTrack track = labels.track();
    track.facts.push_back({"slowdown", step_.slowdowns[gpu]});
    Lane& compute = track.lanes.emplace_back(Lane{.name = "compute"});
    for (const Activity& activity : passes_of(worker)) {
      Span& span = compute.spans.emplace_back(placed(labels.pass(activity.call), activity));
      if (activity.cause != Activity::none) span.facts.push_back(GpuLabels::waited_for(activity.cause));
    }
    for (int slot = 0; slot < std::ssize(channels); ++slot) {
      if (channels[slot] == Worker::no_channel) continue;
      Lane lane = transfers_of(labels, timed, slot);
      if (!lane.spans.empty()) track.lanes.push_back(std::move(lane));
    }
    return track;
  }

 private:
  Lane transfers_of(const GpuLabels& labels, int timed, int slot) {
    const int channel = model_.workers[timed].channels[slot];
    Lane lane = labels.lane(slot);
    lane.link = name_of(model_.channels[channel].route.tightest);
    lane.facts.push_back({"limited_by", lane.link});
    for (const Activity& activity : activities_[{Activity::none, channel}]) {
      Span& span = lane.spans.emplace_back(
          placed(labels.transfer(slot, activity.transfer.op, activity.transfer.bytes, lane.spans.size()), activity));
      if (activity.cause != timed)
        span.facts.push_back({"waited_for", model_.cluster->gpu_name(model_.workers[activity.cause].pacer)});
    }
    return lane;
  }

  Span placed(Span span, const Activity& activity) {
    span.start = activity.start;
    span.duration = activity.end - activity.start;
    span.communication = activity.communication;
    span.launch = activity.launch;
    const std::set<Seconds>& starts = critical_[{activity.worker, activity.channel}];
    const auto next = starts.lower_bound(activity.start);
    span.critical = next != starts.end() && *next < activity.end;
    return span;
  }

  const SimulatedStep& step_;
  const StepModel& model_;
  /// Both are by worker and channel.
  std::map<std::pair<int, int>, std::set<Seconds>> critical_;
  std::map<std::pair<int, int>, std::vector<Activity>> activities_;
};

std::size_t spans_in(const StepRecord& record, const StepModel& model, const std::map<GpuId, int>& gpus) {
  std::map<std::pair<int, int>, std::size_t> counts;
  for (const Activity& activity : record.activities) ++counts[{activity.worker, activity.channel}];
  std::size_t spans = 0;
  for (const auto& [gpu, worker] : gpus) {
    const int timed = model.class_of_worker[worker];
    spans += counts[{timed, Activity::none}];
    for (const int channel : model.workers[timed].channels) spans += counts[{Activity::none, channel}];
  }
  return spans;
}

/// For each GPU type, of the fullest GPU shown.
void add_memory_counters(const SimulatedStep& step, const std::map<GpuId, int>& gpus, TrackWriter& writer,
                         Timeline& timeline) {
  const auto role_of = [&](int worker) -> const Role& { return step.program.roles[step.program.workers[worker].role]; };
  const auto use_of = [&](int worker) { return memory_use(role_of(worker).footprint, step.model.framework); };
  std::map<std::string, int> fullest;
  for (const auto& [gpu, worker] : gpus) {
    int& known = fullest.try_emplace(step.model.cluster->type_of(gpu).name, worker).first->second;
    if (use_of(worker).total() > use_of(known).total()) known = worker;
  }
  for (const auto& [type, worker] : fullest) {
    timeline.counters.push_back(
        memory_counter(type + " memory", role_of(worker), use_of(worker), writer.passes_of(worker)));
  }
}

}  // namespace

Timeline record_timeline(const SimulatedStep& step, TimelineSize size) {
  const auto gpus = choose_gpus(step, size.gpus);
  // Few lanes are busy. Where many are, they each get less.
  constexpr std::size_t busy_lanes = 3;
  Recording recording{.workers = std::vector<bool>(step.model.workers.size()),
                      .most_activities = size.spans() / gpus.size()};
  for (const auto& [gpu, worker] : gpus) recording.workers[step.model.class_of_worker[worker]] = true;
  StepRecord record = run_step(step.model, recording);
  if (spans_in(record, step.model, gpus) > size.spans()) {
    recording.most_activities /= busy_lanes;
    record = run_step(step.model, recording);
  }
  TrackWriter writer(step, record);

  Timeline timeline{.abridged = record.abridged};
  for (const Worker& worker : step.program.workers) timeline.gpus += static_cast<int>(worker.gpus.size());
  for (const auto& [gpu, worker] : gpus) timeline.tracks.push_back(writer.track_of(gpu, worker));
  if (timeline.abridged) return timeline;
  add_step_counters(timeline);
  timeline.counters.push_back(power_counter(timeline, step));
  add_memory_counters(step, gpus, writer, timeline);
  return timeline;
}

}  // namespace gputwin
