#include "workloads/jobs/job.hpp"

#include <algorithm>
#include <cmath>

namespace gputwin::inline workloads {

bool is_gpu_request(double gpus) { return gpus == 0 || (gpus >= 0.001 && (gpus < 1 || gpus == std::floor(gpus))); }

double Job::cpu_speed() const {
  const auto found = std::ranges::find_if(speed, [](const auto& entry) { return lower_case(entry.first) == "cpu"; });
  return found == speed.end() ? 0 : found->second / recorded_speed;
}

Seconds Job::phase_cycle() const {
  Seconds cycle;
  for (const JobPhase& phase : phases) cycle += phase.length;
  return cycle;
}

Seconds Job::time_on_gpus() const {
  Seconds on_gpus;
  for (const JobPhase& phase : phases) {
    if (phase.on_gpu) on_gpus += phase.length;
  }
  return phases.empty() ? duration : duration * (on_gpus / phase_cycle());
}

std::pair<bool, Seconds> Job::phase_at(Seconds remaining) const {
  if (phases.empty()) return {true, Seconds()};
  const Seconds cycle = phase_cycle();
  // A job that rounding leaves just short of a boundary is past it.
  const Seconds slack = work() * 1e-12;
  const Seconds done = work() - remaining + slack;
  Seconds end = cycle * std::floor(done / cycle);
  for (std::size_t index = 0;; index = (index + 1) % phases.size()) {
    end += phases[index].length;
    if (end > done) return {phases[index].on_gpu, end + slack < work() ? work() - end : Seconds()};
  }
}

}  // namespace gputwin::inline workloads
