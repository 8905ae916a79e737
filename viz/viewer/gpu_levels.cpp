#include "viz/viewer/gpu_levels.hpp"

#include <algorithm>

namespace gputwin::viz {

double utilisation_of(const LoadedTimeline& timeline, const LoadedGpu& gpu, Period around) {
  return gpu.activity ? gpu.activity->mean(around) : timeline.busy_share(gpu, around);
}

std::optional<double> slowdown_of(const LoadedTimeline& timeline, const LoadedGpu& gpu, Seconds time) {
  std::optional<double> slowest;
  const auto consider = [&](Notes notes) {
    if (const Note* note = timeline.find(notes, "slowdown")) slowest = std::max(slowest.value_or(0), note->number);
  };
  for (const int index : gpu.work) {
    const LoadedLane& lane = timeline.lanes[index];
    const std::size_t span = lane.first_after(time);
    if (span < lane.spans.size() && lane.spans[span].start <= time) consider(lane.spans[span].notes);
  }
  if (!slowest) consider(gpu.notes);
  return slowest;
}

}  // namespace gputwin::viz
