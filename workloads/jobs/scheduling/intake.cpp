#include "workloads/jobs/scheduling/intake.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "base/text.hpp"
#include "workloads/jobs/scheduling/host_spread.hpp"

namespace gputwin::inline workloads {
namespace {

constexpr double millicpus_in_a_core = 1000;

/// Work on CPUs needs a core on which to run, whether or not the job asks for one.
double cores_of(const Job& job, const Demand& demand, const Scheduler& settings) {
  if (demand.gpus == 0) return job.cpus > 0 ? job.cpus : demand.nodes;
  const bool may_leave_gpus = settings.abilities.moves_jobs_to_cpus && job.cpu_speed() > 0;
  const bool has_cpu_phases = !std::ranges::all_of(job.phases, &JobPhase::on_gpu);
  return may_leave_gpus || has_cpu_phases ? std::max({job.cpus, 1.0, static_cast<double>(demand.nodes)}) : job.cpus;
}

}  // namespace

Intake::Intake(const JobList& list, Speeds& speeds, Layout& layout, const Pool& empty)
    : list_(list), speeds_(speeds), layout_(layout), empty_(empty), choice_(list, speeds, layout) {}

Intake::Admission Intake::admit(JobId id) {
  const Job& job = list_.jobs[id];
  Demand demand = counts_of(job);
  demand.partition = partition_of(job.partition);
  if (demand.partition != Demand::anywhere && !partition_exists_[demand.partition]) {
    return {demand, 0, fmt::format(R"(no node is in the partition "{}")", printable(job.partition))};
  }
  if (demand.gpus == 0) return admit_on(id, demand, demand.types);
  TypeChoice::Options options = choice_.options_for(id);
  if (!options.obstacle.empty()) return {demand, 0, std::move(options.obstacle)};
  Admission admission = admit_on(id, demand, options.wanted);
  if (admission.obstacle.empty() || options.last_resort == 0) return admission;
  demand.largest_slice = !job.gpu_memory.positive();
  Admission on_slices = admit_on(id, demand, options.last_resort);
  if (on_slices.obstacle.empty()) return on_slices;
  // The reason has to hold for all that the job might have had.
  return admit_on(id, demand, options.wanted | options.last_resort);
}

Intake::Admission Intake::admit_on(JobId id, Demand demand, TypeSet types) {
  const Job& job = list_.jobs[id];
  demand.types = types;
  double best_speed = demand.gpus == 0 ? 1 : 0;
  const bool is_timed = demand.gpus > 0 && demand.gpus <= layout_.cluster->gpu_count();
  for (int type = 0; is_timed && type < layout_.type_count(); ++type) {
    if (has_type(types, type)) best_speed = std::max(best_speed, speeds_.on_type(id, type, demand.gpus));
  }
  // A card that is cut anew has slots for every kind of slice, but not all at once.
  if (demand.gpus > 1 && (types & choice_.recut_slices()) != 0) demand.one_type = true;
  book_gpu_memory(job, demand);
  demand = spread_hosts(job, demand, empty_);
  const auto [known, is_new] = obstacle_by_demand_.try_emplace(demand);
  if (is_new && !empty_.fits(demand)) known->second = why_no_room(demand);
  return {demand, best_speed, known->second};
}

Demand Intake::counts_of(const Job& job) const {
  const Scheduler& settings = list_.scheduler;
  Demand demand{.gpus = static_cast<int>(std::ceil(job.gpus)), .nodes = job.nodes};
  if (job.gpus > 0 && job.gpus < 1) demand.share = static_cast<int>(std::lround(job.gpus * whole_gpu));
  if (demand.gpus == 0) demand.nodes = std::max(1, job.nodes);
  if (!job.resources.empty()) demand.nodes = 1;
  if (demand.gpus == 1) demand.nodes = 0;
  demand.remote = settings.remote_gpus != RemoteGpus::off && demand.gpus > 0 && !job.model;
  demand.one_type = !settings.mix_gpu_types && demand.gpus > 1;
  const double parts = demand.gpus > 0 ? demand.gpus : demand.nodes;
  demand.host = {static_cast<std::int64_t>(std::round(cores_of(job, demand, settings) * millicpus_in_a_core) / parts),
                 kibibytes_in(job.memory / parts)};
  return demand;
}

/// A cluster that names no partitions is one partition, whatever the jobs call it.
int Intake::partition_of(const std::string& listed) {
  const Cluster& cluster = *layout_.cluster;
  const auto has_none = [](const NodeGroup& group) { return group.partitions.empty(); };
  if (listed.empty() || std::ranges::all_of(cluster.groups, has_none)) return Demand::anywhere;
  const auto [known, is_new] = partitions_.try_emplace(listed, static_cast<int>(partitions_.size()));
  if (!is_new) return known->second;
  const auto names = split_names(listed, ',');
  std::vector<bool>& members = layout_.partitions.emplace_back();
  for (const NodePlace& node : cluster.nodes) {
    members.push_back(std::ranges::find_first_of(names, cluster.groups[node.group].partitions) != names.end());
  }
  partition_exists_.push_back(std::ranges::find(members, true) != members.end());
  return known->second;
}

void Intake::book_gpu_memory(const Job& job, Demand& demand) const {
  if (demand.gpus != 1 || demand.types == 0 || !job.gpu_memory.positive()) return;
  if (list_.scheduler.remote_gpus == RemoteGpus::shared && demand.remote && job.gpus == 1) {
    // The share is that of the largest GPU. On a smaller one the memory runs out first.
    Bytes largest;
    for (int type = 0; type < layout_.type_count(); ++type) {
      if (has_type(demand.types, type)) largest = std::max(largest, layout_.memory_by_type[type]);
    }
    demand.share = std::clamp(static_cast<int>(job.gpu_memory / largest * whole_gpu), 1, whole_gpu);
  }
  if (demand.share < whole_gpu) demand.gpu_kibibytes = kibibytes_in(job.gpu_memory);
}

/// Drops one need after another until the rest can be met.
std::string Intake::why_no_room(Demand demand) const {
  const auto fits = [&] { return empty_.fits(demand); };
  demand.host.millicpus = 0;
  demand.node_host.millicpus = 0;
  if (fits()) return "the nodes that it may use lack the CPUs that it needs";
  demand.host.kibibytes = 0;
  demand.node_host.kibibytes = 0;
  if (fits()) return "the nodes that it may use lack the host memory that it needs";
  const int nodes = demand.nodes;
  demand.nodes = 0;
  if (demand.gpus == 0) return fmt::format("it needs {} and may use fewer", counted(nodes, "node"));
  if (fits()) return fmt::format("its {} GPUs cannot be had on exactly {}", demand.gpus, counted(nodes, "node"));
  demand.one_type = false;
  if (fits()) {
    return fmt::format("it needs {} GPUs and may use fewer of any one type; {}", demand.gpus,
                       list_.scheduler.mix_gpu_types ? "slices that are cut on demand do not mix"
                                                     : "this scheduler does not mix types");
  }
  int usable = 0;
  const Demand anywhere = demand.remote ? demand.gpus_alone() : demand;
  for (int node = 0; node < layout_.node_count(); ++node) usable += empty_.usable(node, anywhere);
  const std::string needs = "it needs " + counted(demand.gpus, "GPU");
  if (usable == layout_.cluster->gpu_count()) return fmt::format("{} and the cluster has {}", needs, usable);
  return fmt::format("{} and may use {} of those {}", needs, usable == 0 ? "none" : "only " + grouped_text(usable),
                     anywhere.partition == Demand::anywhere ? "in the cluster" : "in its partition");
}

}  // namespace gputwin::inline workloads
