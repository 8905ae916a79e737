#include "sim/training/step_counters.hpp"

#include <algorithm>
#include <numeric>

#include "workloads/timeline/timeline_counters.hpp"

namespace gputwin::sim {

namespace {

/// Gives the share of its draw above idle that a GPU takes. `exposed` is the communication that its result counts.
BinnedLevel drawing_of(const GpuTrack& track, Seconds exposed, double transfer_share, Seconds length) {
  BinnedLevel drawing(length);
  BinnedLevel in_pass(length);
  BinnedLevel in_transfer(length);
  Seconds between_passes = exposed;
  for (const Span& span : track.lanes.front().spans) {
    drawing.add(span.start, span.end(), (span.compute() + span.communication * transfer_share) / span.duration);
    in_pass.add(span.start, span.end(), 1);
    between_passes -= span.communication;
  }
  for (const Lane& lane : std::span(track.lanes).subspan(1)) {
    for (const Span& span : lane.spans) in_transfer.add(span.start, span.end(), 1);
  }
  // The rest of it is spread over the times at which a transfer runs and no pass does.
  std::vector<double>& alone = in_transfer.means();
  for (std::size_t bin = 0; bin < alone.size(); ++bin)
    alone[bin] = std::clamp(1 - in_pass.means()[bin], 0.0, alone[bin]);
  const Seconds all_alone = length * (std::reduce(alone.begin(), alone.end()) / static_cast<double>(alone.size()));
  const double counted = all_alone.positive() ? std::clamp(between_passes / all_alone, 0.0, 1.0) : 0;
  for (std::size_t bin = 0; bin < alone.size(); ++bin) drawing.means()[bin] += alone[bin] * counted * transfer_share;
  return drawing;
}

}  // namespace

Counter power_counter(const Timeline& timeline, const SimulatedStep& step, const std::vector<Seconds>& exposed) {
  const Seconds length = length_of(timeline);
  BinnedLevel power(length);
  for (std::size_t index = 0; index < timeline.tracks.size(); ++index) {
    const GpuTrack& track = timeline.tracks[index];
    const GpuType& type = step.model.cluster->type_of(track.gpu);
    const BinnedLevel drawing = drawing_of(track, exposed[index], type.constants.transfer_power_share, length);
    for (std::size_t bin = 0; bin < power.means().size(); ++bin) {
      const Watts draw = type.idle_power + (step.points[track.gpu].busy_power - type.idle_power) * drawing.means()[bin];
      power.means()[bin] += draw.value() / static_cast<double>(timeline.tracks.size());
    }
  }
  return power.counter("mean GPU power, W");
}

Counter memory_counter(std::string name, const Role& role, const MemoryUse& peak, const std::vector<Activity>& passes) {
  std::vector<int> held_after;
  int held = 0;
  int most = 1;
  for (const Call& call : role.calls) {
    const Phase phase = role.routines[call.routine].phase;
    held += static_cast<int>(phase == Phase::forward) - static_cast<int>(phase == Phase::backward);
    held_after.push_back(held);
    most = std::max(most, held);
  }
  const auto level = [&](int microbatches) {
    return (peak.total() - peak.activations * (1 - static_cast<double>(microbatches) / most)) / gibibytes(1);
  };
  Counter counter{std::move(name) + ", GiB", {{Seconds(), level(0)}}};
  for (const Activity& pass : passes) {
    const double now = level(held_after[pass.call]);
    if (now != counter.values.back().second) counter.values.emplace_back((pass.start + pass.end) / 2, now);
  }
  return counter;
}

}  // namespace gputwin::sim
