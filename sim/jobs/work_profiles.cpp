#include "sim/jobs/work_profiles.hpp"

#include <limits>
#include <utility>

#include "sim/jobs/host_copies.hpp"

namespace gputwin::sim {

double WorkProfiles::on_type(JobId job, int type, int gpus) {
  const auto& model = list_.jobs[job].model;
  if (model) return steps_.on_type(*model, type, gpus).speed;
  auto& [known_job, speed] = last_speeds_[type];
  if (known_job != job) speed = listed_.on_type(job, type, gpus);
  known_job = job;
  return speed;
}

Bytes WorkProfiles::training_memory(JobId job, int type, int gpus) {
  const auto& model = list_.jobs[job].model;
  return model ? steps_.on_type(*model, type, gpus).memory : Bytes();
}

WorkProfile WorkProfiles::on_gpus(JobId job, const Allocation& allocation, double host_speed) {
  const Job& given = list_.jobs[job];
  const std::vector<GpuId>& gpus = allocation.gpus;
  const bool spans_nodes = cluster_.gpus[gpus.front()].node != cluster_.gpus[gpus.back()].node;
  WorkProfile work{.exposure = spans_nodes ? list_.scheduler.cross_node_penalty : 1};
  for (const GpuId gpu : gpus)
    work.kernels.emplace_back(1 / on_type(job, cluster_.gpus[gpu].type, static_cast<int>(gpus.size())));
  const Seconds slowest = std::ranges::max(work.kernels);
  // Its time is kernels, copies and the host's own work. The copies come out of the host's part first.
  HostCopies copies = host_copies(given, allocation, cluster_, router_);
  constexpr double least_busy = 1e-3;
  const double busy = std::clamp(1 - copies.local_time / slowest, least_busy, given.gpu_busy);
  const Seconds host = std::max(Seconds(), slowest * (1 - busy) - copies.local_time);
  for (Seconds& kernels : work.kernels) kernels *= busy;
  work.fixed = (host / host_speed + copies.time) * work.exposure;
  work.traffic = std::move(copies.traffic);
  work.transfers.assign(gpus.size(), slowest * (work.exposure - 1));
  return work;
}

WorkProfile WorkProfiles::of(JobId job, const Allocation& allocation, bool wants_gpus) {
  const Job& given = list_.jobs[job];
  if (given.model) return steps_.work_on(*given.model, allocation.gpus);
  double host_speed = std::numeric_limits<double>::infinity();
  for (const Allocation::Host& host : allocation.hosts) {
    host_speed = std::min(host_speed, cluster_.groups[cluster_.nodes[host.node].group].cpu_speed);
  }
  if (wants_gpus && !allocation.gpus.empty()) return on_gpus(job, allocation, host_speed);
  const std::vector<Seconds> idle(allocation.gpus.size());
  const double speed = host_speed * (wants_gpus && given.gpus > 0 ? given.cpu_speed() : 1);
  return {.kernels = idle, .transfers = idle, .fixed = Seconds(1 / speed)};
}

}  // namespace gputwin::sim
