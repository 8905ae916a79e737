#include "strategy/scheduling/site.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "core/format/job_format.hpp"
#include "core/gpu_names.hpp"
#include "core/io/quantity_text.hpp"
#include "core/mig.hpp"

namespace gputwin {

/// Turns jobs into demands. Traces repeat few names and shapes, so what was found out is kept.
class Site::Intake {
 public:
  explicit Intake(Site& site) : site_(site), cluster_(*site.layout_.cluster), names_(cluster_) {}

  /// Adds the job's demand and best speed to the site, and returns its obstacle.
  std::string admit(JobId id) {
    const Job& job = site_.job(id);
    Demand& demand = site_.demands_.emplace_back(counts_of(job));
    double& best = site_.best_speeds_.emplace_back(demand.gpus == 0 ? 1 : 0);
    demand.partition = partition_of(job.partition);
    if (demand.partition != Demand::anywhere && !partition_exists_[demand.partition]) {
      return fmt::format(R"(no node is in the partition "{}")", printable(job.partition));
    }
    if (demand.gpus > cluster_.gpu_count()) {
      return fmt::format("it needs {} GPUs and the cluster has {}", demand.gpus, cluster_.gpu_count());
    }
    if (demand.gpus > 0) {
      if (std::string obstacle = choose_types(id, demand, best); !obstacle.empty()) return obstacle;
      if (site_.settings().remote_gpus == RemoteGpus::shared) share_by_memory(job, demand);
    }
    const auto [known, is_new] = shapes_.try_emplace(demand);
    if (is_new && !site_.empty_.fits(demand)) known->second = why_no_room(demand);
    return known->second;
  }

 private:
  [[nodiscard]] Demand counts_of(const Job& job) const {
    Demand demand{.gpus = static_cast<int>(std::ceil(job.gpus)), .nodes = job.nodes};
    if (job.gpus > 0 && job.gpus < 1) demand.share = static_cast<int>(std::lround(job.gpus * whole_gpu));
    if (demand.gpus == 0) demand.nodes = std::max(1, job.nodes);
    if (!job.resources.empty()) demand.nodes = 1;
    if (demand.gpus == 1) demand.nodes = 0;
    demand.remote = site_.settings().remote_gpus != RemoteGpus::off && demand.gpus > 0 && !job.model;
    demand.one_type = !site_.settings().mix_gpu_types && demand.gpus > 1;
    const double parts = demand.gpus > 0 ? demand.gpus : demand.nodes;
    demand.host = {static_cast<std::int64_t>(std::round(job.cpus * 1000) / parts),
                   static_cast<std::int64_t>(std::min(job.memory / Bytes(1024) / parts, 1e15))};
    return demand;
  }

  /// A cluster that names no partitions is one partition, whatever the jobs call it.
  int partition_of(const std::string& listed) {
    const auto has_none = [](const NodeGroup& group) { return group.partitions.empty(); };
    if (listed.empty() || std::ranges::all_of(cluster_.groups, has_none)) return Demand::anywhere;
    const auto [known, is_new] = partitions_.try_emplace(listed, static_cast<int>(partitions_.size()));
    if (!is_new) return known->second;
    const auto names = split_names(listed, ',');
    std::vector<bool>& members = site_.layout_.partitions.emplace_back();
    for (const NodePlace& node : cluster_.nodes) {
      members.push_back(std::ranges::find_first_of(names, cluster_.groups[node.group].partitions) != names.end());
    }
    partition_exists_.push_back(std::ranges::find(members, true) != members.end());
    return known->second;
  }

  std::string choose_types(JobId id, Demand& demand, double& best) {
    const Job& job = site_.job(id);
    const auto keep = [&](auto is_fit) {
      for (int type = 0; type < site_.layout_.type_count(); ++type) {
        if (has_type(demand.types, type) && !is_fit(type)) demand.types &= ~only_type(type);
      }
      return demand.types != 0;
    };
    demand.types = 0;
    for (int type = 0; type < site_.layout_.type_count(); ++type) {
      if (site_.layout_.gpus_by_type[type] > 0) demand.types |= only_type(type);
    }
    if (std::ranges::adjacent_find(job.resources, std::not_equal_to()) != job.resources.end()) {
      return "it asks for more than one kind of GPU resource, and a pod can have only one";
    }
    if (!keep([&](int type) { return may_take(job, type); })) return why_no_resource(job);
    const auto is_named = [&](int type) {
      return std::ranges::any_of(
          job.gpu_types, [&](const std::string& name) { return names_.matches(name)[type] != GpuNames::Match::none; });
    };
    if (!job.gpu_types.empty() && !keep(is_named)) {
      return fmt::format(R"(the cluster has no GPU called "{}"; jobs.gpu_aliases maps a site's names)",
                         printable(fmt::format("{}", fmt::join(job.gpu_types, "|"))));
    }
    if (!keep([&](int type) { return nominal_memory(type) >= job.gpu_memory; })) {
      return fmt::format("no GPU that it may use has {} of memory", to_text(job.gpu_memory));
    }
    const bool runs = keep([&](int type) {
      const double speed = site_.speeds_.on_type(id, type, demand.gpus);
      best = std::max(best, speed);
      return speed > 0;
    });
    if (runs) return "";
    return job.model ? "its training does not fit in the memory of any GPU that it may use, or needs a precision that "
                       "they lack"
                     : R"(its "speed" is 0 or unlisted on every GPU that it may use)";
  }

  /// Drops one need after another until the rest can be met.
  [[nodiscard]] std::string why_no_room(Demand demand) const {
    const auto fits = [&] { return site_.empty_.fits(demand); };
    demand.host.millicpus = 0;
    if (fits()) return "no node that it may use has the CPUs that it needs";
    demand.host.kibibytes = 0;
    if (fits()) return "no node that it may use has the host memory that it needs";
    if (demand.gpus == 0) return fmt::format("it needs {} nodes and may use fewer", demand.nodes);
    const int nodes = std::exchange(demand.nodes, 0);
    if (fits())
      return fmt::format("its {} GPUs cannot be had on exactly {} node{}", demand.gpus, nodes, nodes == 1 ? "" : "s");
    demand.one_type = false;
    if (fits()) return fmt::format("it needs {} GPUs of one type, and no type has so many", demand.gpus);
    return fmt::format("it needs {} GPU{} and fewer are of its types and in its partition", demand.gpus,
                       demand.gpus == 1 ? "" : "s");
  }

  /// A card sold as 48 GiB, or a slice as 10, reports a little less.
  [[nodiscard]] Bytes nominal_memory(int type) const {
    const Bytes real = cluster_.gpu_types[type].memory;
    const Bytes unit = gibibytes(cluster_.slice_kind(type) == nullptr ? 4 : 1);
    const Bytes sold = unit * std::ceil(real / unit);
    return sold < real * 1.08 ? sold : real;
  }

  /// Of the smallest GPU that it may use, as a demand has one share for all.
  void share_by_memory(const Job& job, Demand& demand) const {
    if (!demand.remote || job.gpus != 1 || !job.gpu_memory.positive()) return;
    double share = 0;
    for (int type = 0; type < site_.layout_.type_count(); ++type) {
      if (has_type(demand.types, type)) share = std::max(share, job.gpu_memory / nominal_memory(type));
    }
    demand.share = std::clamp(static_cast<int>(std::ceil(share * whole_gpu - 1e-9)), 1, whole_gpu);
  }

  /// A job takes one slice at most, unless it names their resource; and a training job never more, as NCCL cannot.
  [[nodiscard]] bool may_take(const Job& job, int type) const {
    if (!job.resources.empty() && resource_of(type, cluster_) != job.resources.front()) return false;
    if (cluster_.slice_kind(type) == nullptr) return true;
    return job.gpus == 1 || (job.gpus > 1 && !job.resources.empty() && !job.model);
  }

  [[nodiscard]] std::string why_no_resource(const Job& job) const {
    std::set<std::string_view> offered;
    for (int type = 0; type < site_.layout_.type_count(); ++type) {
      if (site_.layout_.gpus_by_type[type] > 0) offered.insert(resource_of(type, cluster_));
    }
    if (job.resources.empty() || offered.contains(job.resources.front())) {
      return "it needs whole GPUs, and those that it may use are cut into MIG slices";
    }
    return fmt::format(R"(no node offers "{}"; the cluster has {})", printable(job.resources.front()),
                       fmt::join(offered, ", "));
  }

  Site& site_;
  const Cluster& cluster_;
  GpuNames names_;
  std::map<std::string, int> partitions_;
  std::vector<bool> partition_exists_;
  std::map<Demand, std::string> shapes_;
};

Site::Site(const Cluster& cluster, const JobList& list, Speeds& speeds, const Scores& scores, std::uint64_t seed)
    : list_(list), speeds_(speeds), scores_(scores), seed_(seed), layout_(cluster), empty_(layout_) {
  Intake intake(*this);
  const std::vector<std::string> classes = cluster.variability.classes();
  std::map<std::string, int> positions{{"", 0}};
  for (JobId id = 0; id < std::ssize(list.jobs); ++id) {
    const auto [known, is_new] = positions.try_emplace(intake.admit(id), static_cast<int>(positions.size()));
    if (is_new) obstacles_.push_back(known->first);
    obstacle_of_.push_back(known->second);
    const auto named = std::ranges::find(classes, lower_case(job(id).job_class));
    classes_.push_back(named == classes.end() ? 0 : static_cast<int>(named - classes.begin()));
  }
}

Demand Site::demand(JobId id, int gpus) const {
  Demand resized = demands_[id];
  if (gpus != resized.gpus) resized.nodes = 0;
  resized.gpus = gpus;
  for (const auto& [type, slice] : layout_.cluster->slice_kinds) {
    if (gpus != demands_[id].gpus) resized.types &= ~only_type(type);
  }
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

}  // namespace gputwin
