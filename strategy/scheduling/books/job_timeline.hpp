#pragma once

#include <map>

#include "core/jobs_result.hpp"
#include "core/timeline.hpp"

namespace gputwin {

/// Who held each of an even sample of the cards, slice by slice, and how active it was.
class JobTimeline {
 public:
  JobTimeline(const Cluster& cluster, TimelineSize size);

  /// Whether a span on these GPUs is worth making.
  [[nodiscard]] bool wants(const std::vector<GpuId>& gpus) const;

  /// Spans are added as they end.
  void add_span(const std::vector<GpuId>& gpus, const Span& span);
  void add_activity(GpuId gpu, Seconds now, double change);
  /// With the series as its counters.
  [[nodiscard]] Timeline finish(const ClusterSeries& series) const;

 private:
  struct Shown {
    GpuTrack track;
    Counter activity;
  };

  bool has_room();

  const Cluster& cluster_;
  std::size_t most_events_;
  int cards_ = 0;
  std::map<GpuId, Shown> shown_;
  std::size_t events_ = 0;
};

}  // namespace gputwin
