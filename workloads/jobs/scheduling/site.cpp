#include "workloads/jobs/scheduling/site.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "workloads/jobs/scheduling/intake.hpp"

namespace gputwin::inline workloads {

Site::Site(const Cluster& cluster, const JobList& list, Speeds& speeds, const Scores& scores, std::uint64_t seed)
    : list_(list), speeds_(speeds), scores_(scores), seed_(seed), layout_(cluster), empty_(layout_) {
  Intake intake(list, speeds, layout_, empty_);
  const std::vector<std::string> classes = cluster.variability.classes();
  std::map<std::string, int> positions{{"", 0}};
  for (JobId id = 0; id < std::ssize(list.jobs); ++id) {
    Intake::Admission admission = intake.admit(id);
    demands_.push_back(admission.demand);
    best_speeds_.push_back(admission.best_speed);
    const auto [known, is_new] =
        positions.try_emplace(std::move(admission.obstacle), static_cast<int>(positions.size()));
    if (is_new) obstacles_.push_back(known->first);
    obstacle_of_.push_back(known->second);
    const auto named = std::ranges::find(classes, lower_case(job(id).job_class));
    classes_.push_back(named == classes.end() ? 0 : static_cast<int>(named - classes.begin()));
  }
}

Demand Site::demand(JobId id, int gpus) const {
  Demand resized = demands_[id];
  if (gpus == resized.gpus) return resized;
  // It may then have any number of nodes, so what it took on each goes with its GPUs.
  resized.host.millicpus += resized.node_host.millicpus * resized.nodes / resized.gpus;
  resized.host.kibibytes += resized.node_host.kibibytes * resized.nodes / resized.gpus;
  resized.node_host = {};
  resized.nodes = 0;
  resized.gpus = gpus;
  for (const auto& [type, slice] : layout_.cluster->slice_kinds) resized.types &= ~only_type(type);
  return resized;
}

double Site::speed(JobId id, int type, int gpus) const {
  const TypeSet types = demands_[id].types;
  const double own = has_type(types, type) ? speeds_.on_type(id, type, gpus) : 0;
  if (own == 0 || settings().heterogeneity_aware) return own;
  double best = own;
  for (int other = 0; other < layout_.type_count(); ++other) {
    if (has_type(types, other)) best = std::max(best, speeds_.on_type(id, other, gpus));
  }
  return best;
}

double Site::expected_speed(JobId id, const Allocation& allocation) const {
  const auto gpus = static_cast<int>(allocation.gpus.size());
  double slowest = gpus == 0 ? 1 : std::numeric_limits<double>::infinity();
  for (const GpuId gpu : allocation.gpus) {
    slowest = std::min(slowest, speed(id, layout_.type_of(gpu), gpus) / scores_.by_class[class_of(id)][gpu]);
  }
  const bool spans_nodes =
      gpus > 0 && layout_.node_of(allocation.gpus.front()) != layout_.node_of(allocation.gpus.back());
  return spans_nodes && !job(id).model ? slowest / settings().cross_node_penalty : slowest;
}

Bytes Site::gpu_memory(JobId id, const Allocation& allocation) const {
  Bytes most = job(id).gpu_memory;
  if (!job(id).model) return most;
  const auto gpus = static_cast<int>(allocation.gpus.size());
  for (const GpuId gpu : allocation.gpus)
    most = std::max(most, speeds_.training_memory(id, layout_.type_of(gpu), gpus));
  return most;
}

}  // namespace gputwin::inline workloads
