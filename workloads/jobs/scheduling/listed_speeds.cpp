#include "workloads/jobs/scheduling/listed_speeds.hpp"

#include "hardware/mig.hpp"

namespace gputwin::inline workloads {

double ListedSpeeds::on_type(JobId job, int type, int /*gpus*/) {
  const Job& given = list_.jobs[job];
  if (!given.speed.empty()) return names_.figure_for(type, given.speed) / given.recorded_speed;
  const SliceKind* slice = cluster_.slice_kind(type);
  return (slice == nullptr ? 1 : slice_speed(*slice, given.job_class)) / given.recorded_speed;
}

}  // namespace gputwin::inline workloads
