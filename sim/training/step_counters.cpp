#include "sim/training/step_counters.hpp"

#include <algorithm>

#include "core/timeline_counters.hpp"

namespace gputwin {

Counter power_counter(const Timeline& timeline, const SimulatedStep& step) {
  const Seconds length = length_of(timeline);
  BinnedLevel power(length);
  for (const GpuTrack& track : timeline.tracks) {
    const GpuType& type = step.model.cluster->type_of(track.gpu);
    const double transfer_share = type.constants.transfer_power_share;
    BinnedLevel drawing(length);
    BinnedLevel in_pass(length);
    BinnedLevel in_transfer(length);
    for (const Span& span : track.lanes.front().spans) {
      const Seconds compute = (span.duration - span.communication - span.launch) * step.model.busy_shares[track.gpu];
      drawing.add(span.start, span.end(), (compute + span.communication * transfer_share) / span.duration);
      in_pass.add(span.start, span.end(), 1);
    }
    for (const Lane& lane : std::span(track.lanes).subspan(1)) {
      for (const Span& span : lane.spans) in_transfer.add(span.start, span.end(), 1);
    }
    for (std::size_t bin = 0; bin < power.means().size(); ++bin) {
      const double exposed = std::min(in_transfer.means()[bin], 1 - in_pass.means()[bin]);
      const Watts draw = type.idle_power + (step.points[track.gpu].busy_power - type.idle_power) *
                                               (drawing.means()[bin] + exposed * transfer_share);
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
    most = std::max(most, held_after.emplace_back(held));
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

}  // namespace gputwin
