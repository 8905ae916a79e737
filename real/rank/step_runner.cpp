#include "real/rank/step_runner.hpp"

#include <algorithm>

#include "real/rank/transfers.hpp"

namespace gputwin::real {

BodyLaunches launches_for(const Role& role, Precision precision, Bytes score_tile) {
  BodyLaunches body_launches(role.bodies.size());
  for (const Routine& routine : role.routines) {
    for (const Segment& segment : routine.segments) {
      if (!segment.body || !body_launches[*segment.body].empty()) continue;
      for (const Op& op : role.bodies[*segment.body].ops) {
        std::optional<KernelLaunches>& launches = body_launches[*segment.body].emplace_back();
        const auto* kernel = std::get_if<Kernel>(&op);
        if (kernel != nullptr)
          launches =
              KernelLaunches(*kernel, {working_precision(precision), score_tile, routine.phase == Phase::update});
      }
    }
  }
  return body_launches;
}

void StepRunner::issue() {
  for (call_ = 0; call_ < std::ssize(role_.calls); ++call_) {
    for (const Segment& segment : role_.routines[role_.calls[call_].routine].segments) {
      for (int lap = 0; lap < segment.repeat; ++lap) run(segment);
    }
    if (working_since_) end_work();
  }
}

void StepRunner::run(const Segment& segment) {
  const auto signal = [this](const auto& op) {
    if (const auto* start = std::get_if<Start>(&op)) run(*start);
    if (const auto* wait = std::get_if<Wait>(&op)) run(*wait);
  };
  std::ranges::for_each(segment.before, signal);
  if (segment.body) {
    const std::vector<Op>& ops = role_.bodies[*segment.body].ops;
    for (std::size_t i = 0; i < ops.size(); ++i) {
      if (const std::optional<KernelLaunches>& launches = body_launches_[*segment.body][i]) run(*launches);
      signal(ops[i]);
    }
  }
  std::ranges::for_each(segment.after, signal);
  if (!segment.body) return;
  // With its queue full, a driver would block the host where nothing watches for errors.
  constexpr std::size_t layers_ahead = 4;
  layers_.push_back(device_.mark());
  if (layers_.size() <= layers_ahead) return;
  device_.await(layers_.front());
  layers_.pop_front();
}

void StepRunner::run(const KernelLaunches& launches) {
  if (!working_since_) working_since_ = device_.mark();
  launches.run(device_, workspace_);
  Tally& sum = log_.tally;
  const Tally& own = launches.tally();
  sum = {sum.kernels + own.kernels, sum.launches + own.launches, sum.flops + own.flops, sum.traffic + own.traffic};
}

void StepRunner::run(const Start& start) {
  Lane& lane = lanes_[start.slot];
  std::vector<Mark>& ends = lane.open.emplace_back();
  for (const Channels::End& end : channels_.ends(start.slot)) {
    const Transfer transfer = channels_.transfer(end, start);
    transfer_marks_.push_back(start_in(workspace_, *end.communicator, transfer));
    ends.push_back(transfer_marks_.back().end);
    log_.transfers.push_back({start.slot, end.group, start.op, Bytes(static_cast<double>(bytes_in(transfer)))});
    lane.buffers_sends = start.buffered && transfer.to;
  }
}

void StepRunner::run(const Wait& wait) {
  Lane& lane = lanes_[wait.slot];
  // The program counts on room at the receiver. Here that may not have posted its receive yet, and may be waiting for
  // this rank's next message before it does.
  if (lane.buffers_sends) return;
  std::vector<Mark> awaited;
  while (std::ssize(lane.open) > wait.pending) {
    awaited = std::move(lane.open.front());
    lane.open.pop_front();
  }
  if (awaited.empty()) return;
  const Mark begin = end_work();
  for (const Mark mark : awaited) device_.hold_until(mark);
  stall_marks_.push_back({begin, device_.mark()});
  log_.stalls.push_back({.slot = wait.slot});
}

Mark StepRunner::end_work() {
  const Mark now = device_.mark();
  if (working_since_) {
    work_marks_.push_back({*working_since_, now});
    log_.work.push_back({.call = call_});
  }
  working_since_.reset();
  return now;
}

Seconds StepRunner::finish() {
  for (const auto& [slot, lane] : lanes_) {
    if (lane.open.empty()) continue;
    for (const Mark mark : lane.open.back()) device_.hold_until(mark);
  }
  const Mark end = device_.mark();
  device_.await(end);
  return device_.time_of(end);
}

StepLog StepRunner::log() const {
  StepLog log = log_;
  const auto add_times = [this](auto& records, const std::vector<Flight>& marks) {
    for (std::size_t i = 0; i < marks.size(); ++i)
      records[i].time = {device_.time_of(marks[i].begin), device_.time_of(marks[i].end)};
  };
  add_times(log.work, work_marks_);
  add_times(log.transfers, transfer_marks_);
  add_times(log.stalls, stall_marks_);
  return log;
}

}  // namespace gputwin::real
