#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "real/rank/channels.hpp"
#include "real/report/report.hpp"
#include "workloads/training/compiler/labels.hpp"

namespace gputwin::real {
namespace {

/// Each group has a list of the times at which its last rank was ready for each transfer.
using Beginnings = std::map<int, std::vector<Seconds>>;

Beginnings find_beginnings(const std::vector<RankRecord>& records) {
  Beginnings beginnings;
  for (const RankRecord& record : records) {
    std::map<int, std::size_t> seen;
    for (const TransferRecord& transfer : record.log.transfers) {
      std::vector<Seconds>& times = beginnings[transfer.group];
      const std::size_t number = seen[transfer.group];
      ++seen[transfer.group];
      if (number == times.size()) times.emplace_back();
      times[number] = std::max(times[number], transfer.time.start);
    }
  }
  return beginnings;
}

/// Gives the part of the interval that the spans cover.
Seconds covered(const Interval& interval, const std::vector<Span>& spans) {
  Seconds sum;
  auto span = std::ranges::partition_point(spans, [&](const Span& earlier) { return earlier.end() <= interval.start; });
  for (; span != spans.end() && span->start < interval.end; ++span) {
    sum += std::min(span->end(), interval.end) - std::max(span->start, interval.start);
  }
  return sum;
}

class RankStepBuilder {
 public:
  RankStepBuilder(const Cluster& cluster, const Program& program, GpuId gpu, const StepLog& log)
      : program_(program), worker_(worker_of(gpu, program)), labels_(cluster, program, worker_, gpu), log_(log) {}

  RankStep view(const Beginnings& beginnings, Seconds step_time) {
    for (const TransferRecord& transfer : log_.transfers) {
      std::vector<Span>& spans = transfers_[{transfer.slot, transfer.group}];
      const Seconds start = std::min(beginnings.at(transfer.group)[spans.size()], transfer.time.end);
      Span& span = spans.emplace_back(labels_.transfer(transfer.slot, transfer.op, transfer.bytes, spans.size()));
      span.start = start;
      span.duration = transfer.time.end - start;
    }
    RankStep step{.track = labels_.track()};
    step.track.lanes = {compute_lane()};
    for (const WorkRecord& work : log_.work) step.time.compute += work.time.length();
    for (const StallRecord& stall : log_.stalls) {
      step.time.on(channel(stall.slot).stream) += covered(stall.time, transfers_.lower_bound({stall.slot, 0})->second);
    }
    step.time.waiting = std::max(Seconds(), step_time - step.time.total());
    std::map<int, int> lanes_of_slot;
    for (auto& [key, spans] : transfers_) {
      int& number = lanes_of_slot[key.first];
      ++number;
      Lane& lane = step.track.lanes.emplace_back(labels_.lane(key.first));
      lane.spans = std::move(spans);
      if (number == 1) continue;
      // The labels know only the first of a slot's groups.
      lane.name += fmt::format(" ({})", number);
      lane.facts.clear();
      for (Span& span : lane.spans) span.message.reset();
    }
    return step;
  }

 private:
  [[nodiscard]] const Channel& channel(int slot) const { return program_.channels[worker_.channels[slot]]; }

  /// As in the simulator, a pass stays one span across the transfers within its stage.
  [[nodiscard]] Lane compute_lane() const {
    Lane lane{.name = "compute"};
    auto stall = log_.stalls.begin();
    for (int latest_call = -1; const WorkRecord& work : log_.work) {
      bool goes_on = work.call == latest_call;
      latest_call = work.call;
      std::optional<int> waited_on;
      for (; stall != log_.stalls.end() && stall->time.end <= work.time.start; ++stall) {
        goes_on = goes_on && channel(stall->slot).workers.size() == 1;
        waited_on = stall->slot;
      }
      if (goes_on) {
        Span& span = lane.spans.back();
        span.communication += work.time.start - span.end();
        span.duration = work.time.end - span.start;
        continue;
      }
      Span& span = lane.spans.emplace_back(labels_.pass(work.call));
      span.start = work.time.start;
      span.duration = work.time.length();
      if (waited_on) span.facts.push_back(GpuLabels::waited_for(*waited_on));
    }
    return lane;
  }

  const Program& program_;
  const Worker& worker_;
  GpuLabels labels_;
  const StepLog& log_;
  /// The key is a slot and a group.
  std::map<std::pair<int, int>, std::vector<Span>> transfers_;
};

}  // namespace

std::vector<RankStep> view_step(const Measurements& measured, const Program& program, Seconds step_time) {
  const Cluster& cluster = measured.scenario.cluster;
  const Beginnings beginnings = find_beginnings(measured.records);
  std::vector<RankStep> steps;
  steps.reserve(measured.placements.size());
  for (std::size_t rank = 0; rank < measured.placements.size(); ++rank) {
    steps.push_back(RankStepBuilder(cluster, program, measured.placements[rank].gpu, measured.records[rank].log)
                        .view(beginnings, step_time));
  }
  return steps;
}

}  // namespace gputwin::real
