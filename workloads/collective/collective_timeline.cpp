#include "workloads/collective/collective_timeline.hpp"

#include "base/io/quantity_text.hpp"
#include "base/names.hpp"
#include "workloads/timeline/timeline_counters.hpp"

namespace gputwin::inline workloads {

Timeline collective_timeline(const CollectiveResult& result, const std::vector<GpuId>& gpus, const Cluster& cluster,
                             TimelineSize size) {
  Lane lane{.name = "collective", .facts = {{"group", gpus_text(cluster, gpus)}}};
  Seconds clock;
  for (const CollectivePoint& point : result.points) {
    lane.spans.push_back({.name = std::string(name_of(result.op)) + " of " + to_text(point.bytes),
                          .category = lane.name,
                          .start = clock,
                          .duration = point.time,
                          .critical = true,
                          .bytes = point.bytes,
                          .bus_factor = bus_factor(result.op, result.gpus)});
    clock += point.time;
  }
  Timeline timeline{.gpus = result.gpus};
  for (const std::size_t position : size.sample(gpus.size()))
    timeline.tracks.emplace_back(empty_track(cluster, gpus[position])).lanes = {lane};
  add_step_counters(timeline);
  return timeline;
}

}  // namespace gputwin::inline workloads
