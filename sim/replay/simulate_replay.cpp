#include "sim/replay/simulate_replay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "base/error.hpp"
#include "sim/replay/replay_model.hpp"
#include "workloads/timeline/timeline.hpp"

namespace gputwin::sim {
namespace {

using PlayedRank = ReplayModel::PlayedRank;

class ReplayReporter {
 public:
  ReplayReporter(const Cluster& cluster, const ReplayModel& model)
      : cluster_(cluster), model_(model), played_(play(model)), critical_(played_.size()) {}

  void add_figures(ReplayResult& result) {
    int last = 0;
    for (const PlayedRank& played_rank : model_.played_ranks) {
      const ReplayResult::Rank& rank = result.by_rank.emplace_back(figures_of(played_rank));
      result.measured_step_time = std::max(result.measured_step_time, rank.measured_step_time);
      if (rank.step_time <= result.step_time) continue;
      result.step_time = rank.step_time;
      last = last_task(played_rank);
    }
    std::ranges::sort(result.by_rank, {}, &ReplayResult::Rank::rank);
    add_critical_path(last, result);
    for (const ReplayModel::Task& task : model_.tasks) {
      if (!task.transfer || model_.played_ranks[task.played_rank].copy) continue;
      std::int64_t& count =
          model_.transfers[*task.transfer].modelled ? result.modelled_transfers : result.kept_transfers;
      ++count;
    }
  }

  [[nodiscard]] Timeline timeline(int ranks, TimelineSize size) const {
    const std::vector<std::size_t> sampled = size.sample(model_.played_ranks.size());
    std::vector<std::vector<int>> tasks;
    std::vector<TrackOffer> offers;
    for (const std::size_t position : sampled) {
      const PlayedRank& played_rank = model_.played_ranks[position];
      tasks.push_back(tasks_of(played_rank));
      const std::size_t spans = tasks.back().size();
      offers.push_back({.kind = {cluster_.gpus[played_rank.gpu].type, static_cast<int>(spans)}, .spans = spans});
    }
    const std::vector<std::size_t> shown = tracks_that_fit(offers, size.spans());
    std::size_t all_spans = 0;
    for (const std::size_t offer : shown) all_spans += offers[offer].spans;
    const std::size_t most_spans = all_spans > size.spans() ? size.spans() / shown.size() : all_spans;
    Timeline timeline{.gpus = ranks};
    for (const std::size_t offer : shown) {
      const std::span all(tasks[offer]);
      const std::size_t kept = std::min(all.size(), most_spans);
      for (const int task : all.subspan(kept)) leave_out(played_[task].start, played_[task].end, timeline);
      timeline.tracks.push_back(track_of(model_.played_ranks[sampled[offer]], all.first(kept)));
    }
    std::ranges::sort(timeline.tracks, {}, &GpuTrack::gpu);
    add_step_counters(timeline);
    return timeline;
  }

 private:
  /// Lists the tasks that take any time, in the order of their starts.
  [[nodiscard]] std::vector<int> tasks_of(const PlayedRank& played_rank) const {
    std::vector<int> tasks;
    for (int task = played_rank.first_task; task < played_rank.first_task + std::ssize(played_rank.trace->ops);
         ++task) {
      if (played_[task].end > played_[task].start) tasks.push_back(task);
    }
    std::ranges::sort(tasks, {}, [this](int task) { return std::pair(played_[task].start.value(), task); });
    return tasks;
  }

  [[nodiscard]] int last_task(const PlayedRank& played_rank) const {
    const auto first = played_.begin() + played_rank.first_task;
    return static_cast<int>(
        std::ranges::max_element(first, first + std::ssize(played_rank.trace->ops), {}, &PlayedTask::end) -
        played_.begin());
  }

  /// A GPU may lag behind the host's marks, so the step is stretched as the whole recording is.
  [[nodiscard]] ReplayResult::Rank figures_of(const PlayedRank& played_rank) const {
    ReplayResult::Rank rank{.rank = played_rank.gpu,
                            .traced_rank = played_rank.trace->rank,
                            .gpu = cluster_.gpu_name(played_rank.gpu),
                            .gpu_type = cluster_.type_of(played_rank.gpu).name,
                            .step_time = played_[last_task(played_rank)].end - played_rank.offset};
    const std::optional<RankTrace::Clock>& clock = played_rank.trace->clock;
    if (!clock || clock->steps == 0 || !clock->length.positive()) return rank;
    Seconds recorded;
    for (const TracedOp& op : played_rank.trace->ops) recorded = std::max(recorded, op.start + op.duration);
    rank.measured_step_time = clock->length / clock->steps;
    rank.step_time = clock->length / clock->steps * (rank.step_time / recorded);
    return rank;
  }

  void add_critical_path(int last, ReplayResult& result) {
    const Seconds from = model_.played_ranks[model_.tasks[last].played_rank].offset;
    const Seconds length = played_[last].end - from;
    if (!length.positive()) return;
    Seconds reached = played_[last].end;
    const auto back_to = [&](Seconds time, ReplayPart part) {
      time = std::clamp(time, from, reached);
      result.part(part) += result.step_time * ((reached - time) / length);
      reached = time;
    };
    for (int task = last; task != PlayedTask::none; task = played_[task].cause) {
      back_to(played_[task].end, ReplayPart::host);
      critical_[task] = true;
      const std::optional<int> index = model_.tasks[task].transfer;
      if (!index) {
        back_to(played_[task].start, part_of_kernel(task));
      } else if (played_[task].last_arrival != PlayedTask::none) {
        const ReplayModel::Transfer& transfer = model_.transfers[*index];
        task = played_[task].last_arrival;
        if (transfer.modelled) back_to(played_[task].start + transfer.kept, ReplayPart::modelled_transfers);
        back_to(played_[task].start, transfer.modelled ? ReplayPart::kept_waits : ReplayPart::kept_transfers);
      }
    }
    back_to(from, ReplayPart::host);
  }

  [[nodiscard]] ReplayPart part_of_kernel(int task) const {
    const TracedOp& op = model_.op_of(task);
    if (op.kind == TracedKind::host) return ReplayPart::host;
    return model_.tasks[task].duration == op.duration ? ReplayPart::kept_kernels : ReplayPart::scaled_kernels;
  }

  [[nodiscard]] std::string name_of_task(int task) const {
    const TracedOp& op = model_.op_of(task);
    return op.transfer.op ? std::string(name_of(*op.transfer.op)) : op.name;
  }

  [[nodiscard]] Span span_of(int task) const {
    const TracedOp& op = model_.op_of(task);
    const PlayedTask& time = played_[task];
    const PlayedRank& played_rank = model_.played_ranks[model_.tasks[task].played_rank];
    Span span{.name = name_of_task(task),
              .category = std::string(name_of(op.kind)),
              .start = time.start,
              .duration = time.end - time.start,
              .critical = critical_[task]};
    if (time.last_arrival != PlayedTask::none && time.last_arrival != task) {
      span.facts.emplace_back("waited_for",
                              cluster_.gpu_name(model_.played_ranks[model_.tasks[time.last_arrival].played_rank].gpu));
    } else if (time.cause != PlayedTask::none && model_.op_of(time.cause).lane != op.lane) {
      span.facts.emplace_back("waited_for", printable(name_of_task(time.cause)));
    }
    const std::optional<int> index = model_.tasks[task].transfer;
    if (!index) return span;
    span.bytes = model_.transfers[*index].size;
    if (!op.transfer.op || !op.transfer.group) return span;
    const ProcessGroup& group = played_rank.trace->groups[*op.transfer.group];
    span.facts.push_back({"group", group.name});
    if (op.transfer.op == CollectiveOp::send_recv && group.ranks.size() == 2)
      span.message = {static_cast<std::uint64_t>(*index), group.ranks.front() == played_rank.trace->rank};
    return span;
  }

  /// Messages that overlap get lanes of their own.
  [[nodiscard]] GpuTrack track_of(const PlayedRank& played_rank, std::span<const int> tasks) const {
    std::map<std::pair<int, int>, std::pair<Seconds, Lane>> lanes;
    for (const int task : tasks) {
      const TracedOp& op = model_.op_of(task);
      const PlayedTask& time = played_[task];
      int level = 0;
      while (lanes[{op.lane, level}].first > time.start) ++level;
      auto& [busy_until, lane] = lanes[{op.lane, level}];
      busy_until = time.end;
      if (lane.name.empty())
        lane.name = played_rank.trace->lanes[op.lane] + (level > 0 ? fmt::format(" ({})", level + 1) : "");
      lane.spans.push_back(span_of(task));
    }
    GpuTrack track =
        empty_track(cluster_, played_rank.gpu, fmt::format("the trace of rank {}", played_rank.trace->rank));
    for (auto& [key, entry] : lanes) track.lanes.push_back(std::move(entry.second));
    return track;
  }

  const Cluster& cluster_;
  const ReplayModel& model_;
  std::vector<PlayedTask> played_;
  std::vector<bool> critical_;
};

}  // namespace

Simulation simulate_replay(const Scenario& scenario, const TraceReplay& replay, const SimulationOptions& options) {
  if (!replay.traces) throw SimulationError("the traces of the replay were not read");
  const std::vector<RankTrace>& traces = *replay.traces;
  const Origin origin = find_origin(replay, scenario.cluster);
  const ReplayModel model = make_replay_model(scenario, replay, origin);
  ReplayResult result{.steps = std::max(1, traces.front().clock.value_or(RankTrace::Clock{}).steps),
                      .ranks = replay.ranks,
                      .recorded_ranks = origin.ranks,
                      .traced_ranks = static_cast<int>(traces.size()),
                      .recorded_gpu = origin.knows_gpu ? origin.cluster.type_of(traces.front().rank).name : ""};
  ReplayReporter reporter(scenario.cluster, model);
  reporter.add_figures(result);

  std::set<std::string> warnings(model.warnings.begin(), model.warnings.end());
  std::set<std::string> assumed(origin.assumed.begin(), origin.assumed.end());
  assumed.insert(model.assumed.begin(), model.assumed.end());
  for (const RankTrace& trace : traces) {
    warnings.insert(trace.warnings.begin(), trace.warnings.end());
    assumed.insert(trace.assumed.begin(), trace.assumed.end());
  }
  Simulation simulation{.result = {.figures = result,
                                   .warnings = {warnings.begin(), warnings.end()},
                                   .assumed = {assumed.begin(), assumed.end()}}};
  if (options.timeline) simulation.timeline = reporter.timeline(replay.ranks, options.timeline_size);
  return simulation;
}

}  // namespace gputwin::sim
