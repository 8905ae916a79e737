#include "workloads/jobs/format/job_records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/gpu_names.hpp"
#include "workloads/jobs/format/recorded_places.hpp"
#include "workloads/jobs/format/recorded_speeds.hpp"

namespace gputwin::inline workloads {
namespace {

class RecordSettler {
 public:
  RecordSettler(const Cluster& cluster, const Scheduler& scheduler)
      : cluster_(cluster), scheduler_(scheduler), names_(cluster), places_(cluster), speeds_(cluster) {}

  void settle(JobEntry& entry) {
    Job& job = entry.job;
    if (entry.recorded) {
      std::erase_if(job.recorded_on, [&](const std::string& name) { return !names_.knows(name); });
      drop_unknown_partition(entry);
    }
    if (job.gpus == 0) return;
    if (job.recorded_nodes > std::max(1.0, job.gpus)) leave_out_nodes_without_gpus(entry);
    if (entry.recorded) {
      replace_unknown_types(entry);
      replace_absent_types(entry);
    }
    if (entry.training) return;
    const bool speeds_differ = !job.speed.empty() || !cluster_.slice_kinds.empty();
    if (entry.recorded && job.recorded_on.empty()) find_device(entry, speeds_differ);
    const bool speeds_are_stated = speeds_.settle(job);
    if (!speeds_are_stated) entry.guesses.push_back(unlisted_);
    // A time that was recorded across nodes has the penalty in it.
    if (job.recorded_nodes > 1) job.recorded_speed /= scheduler_.cross_node_penalty;
  }

 private:
  void leave_out_nodes_without_gpus(JobEntry& entry) const {
    Job& job = entry.job;
    const int kept = std::max(1, static_cast<int>(job.gpus));
    job.cpus = job.cpus * kept / job.recorded_nodes;
    job.memory = job.memory * kept / job.recorded_nodes;
    job.nodes = std::min(job.nodes, kept);
    job.recorded_nodes = kept;
    entry.guesses.push_back(fewer_nodes_);
  }

  /// Jobs for which the text is the same share one guess.
  void guess(JobEntry& entry, const std::string& text) {
    JobGuess& shared = guesses_[text];
    if (!shared) shared = job_guess(text);
    entry.guesses.push_back(shared);
  }

  /// Partitions are renamed and closed while their nodes stay. A cluster of GPU nodes alone may well leave out the
  /// nodes on which a job without GPUs ran.
  void drop_unknown_partition(JobEntry& entry) {
    Job& job = entry.job;
    if (!places_.lacks_partition(job.partition) || places_.ran_elsewhere(entry)) return;
    const auto is_for_cpus = [](const NodeGroup& group) { return group.slots.empty(); };
    if (job.gpus == 0 && std::ranges::none_of(cluster_.groups, is_for_cpus) && places_.hosts_of(entry).empty()) return;
    guess(entry, fmt::format(R"(the partition "{}" is taken to have every node; list it in the nodes' "partitions")",
                             printable(job.partition)));
    job.partition.clear();
  }

  /// The job ran, so a type that nobody knows is the site's name for some GPU of the cluster.
  void replace_unknown_types(JobEntry& entry) {
    std::vector<std::string>& types = entry.job.gpu_types;
    const auto unknown = std::ranges::find_if(types, [&](const std::string& name) { return !names_.knows(name); });
    if (unknown == types.end()) return;
    std::vector<std::string> had = types.size() == 1 ? places_.types_on_hosts(entry) : RecordedPlaces::Names();
    guess(entry, fmt::format(R"(the type "{}" is taken for {}; say which it is in jobs.gpu_aliases)",
                             printable(*unknown), had.empty() ? "any GPU" : "the GPUs of the job's nodes"));
    types = std::move(had);
  }

  /// Gives the cluster's GPUs of the name's family that have at least its memory.
  [[nodiscard]] std::vector<std::string> family_of(const std::string& name) const {
    const GpuType* meant = catalogue::find_gpu(name);
    std::vector<std::string> family;
    for (int type = 0; meant != nullptr && type < std::ssize(cluster_.gpu_types); ++type) {
      const GpuType& own = cluster_.gpu_types[type];
      if (cluster_.slice_kind(type) == nullptr && own.family == meant->family && own.memory >= meant->memory * 0.95)
        family.push_back(own.name);
    }
    return family;
  }

  /// A guess at what a job asked for must not reject it. Nor must the variant in a site's name, where people describe
  /// their nodes by the family.
  void replace_absent_types(JobEntry& entry) {
    std::vector<std::string>& types = entry.job.gpu_types;
    if (types.empty() || places_.has_any_of(types)) return;
    const std::string name = printable(types.front());
    const auto is_of_type = [](const JobGuess& made) { return made->key == "gpu_type"; };
    if (std::vector<std::string> family = family_of(types.front()); !family.empty()) {
      guess(entry, fmt::format(R"(the type "{}" is taken for the cluster's GPUs of that family; say which it is in )"
                               "jobs.gpu_aliases",
                               name));
      types = std::move(family);
    } else if (std::ranges::any_of(entry.guesses, is_of_type)) {
      std::erase_if(entry.guesses, is_of_type);
      guess(entry, fmt::format(R"(a job that got the type "{}", which the cluster lacks, is taken to accept any; )"
                               R"(export ReqTRES, or set "gpu_type" in jobs.rules)",
                               name));
      types.clear();
    }
  }

  void find_device(JobEntry& entry, bool matters) const {
    if (auto types = places_.types_on_hosts(entry); !types.empty()) {
      entry.job.recorded_on = std::move(types);
      if (matters) entry.guesses.push_back(from_nodes_);
    } else if (auto only = places_.type_of_partition(entry.job.partition); !only.empty()) {
      entry.job.recorded_on = std::move(only);
      if (matters) entry.guesses.push_back(from_partition_);
    } else if (matters) {
      entry.guesses.push_back(no_device_);
    }
  }

  const Cluster& cluster_;
  const Scheduler& scheduler_;
  GpuNames names_;
  RecordedPlaces places_;
  RecordedSpeeds speeds_;
  std::map<std::string, JobGuess> guesses_;
  JobGuess no_device_ = job_guess(
      "the record names no known GPU, so its time is taken as that of a whole GPU of speed "
      R"(1; set "recorded_on" in jobs.rules)");
  JobGuess from_nodes_ = job_guess(
      "the time is taken as recorded on the GPUs that the cluster gives the job's nodes; "
      R"(set "recorded_on" in jobs.rules)");
  JobGuess from_partition_ = job_guess(
      "the time is taken as recorded on the GPUs that the cluster gives the job's "
      R"(partition; set "recorded_on" in jobs.rules)");
  JobGuess unlisted_ = job_guess(R"(the card that the time was recorded on has speed 1; list it in "speed")");
  JobGuess fewer_nodes_ = job_guess(
      "only as many nodes are held as there are GPUs, with their part of the CPUs and "
      R"(memory; set "nodes", "recorded_nodes", "cpus" and "memory" in jobs.rules)");
};

/// A preset's `cpus` are cores. Any other number is as the user or Slurm counts them.
bool has_cores_of_a_preset(const NodeGroup& group, const Cluster& cluster) {
  return !group.slots.empty() && std::ranges::any_of(catalogue::node_presets(), [&](const Field& preset) {
    return preset["gpu"].text() == cluster.gpu_types[group.card_type(0)].name &&
           preset["gpus"].integer(0, limits::gpus) == group.cards() &&
           preset["cpus"].integer(0, limits::gpus) == group.cpus;
  });
}

/// Slurm mostly counts two threads for each core. A job that held more CPUs than a preset has cores shows this.
void count_threads_as_cores(std::vector<JobEntry>& entries, const Cluster& cluster) {
  std::vector<const NodeGroup*> presets;
  for (const NodeGroup& group : cluster.groups) {
    if (has_cores_of_a_preset(group, cluster)) presets.push_back(&group);
  }
  if (presets.empty()) return;
  RecordedPlaces places(cluster);
  std::vector<JobEntry*> on_presets;
  bool counts_threads = false;
  for (JobEntry& entry : entries) {
    const Job& job = entry.job;
    if (!entry.recorded || job.recorded_nodes == 0) continue;
    int most = 0;
    bool only_presets = true;
    for (const NodeGroup* group : places.possible_groups(entry)) {
      only_presets = only_presets && std::ranges::count(presets, group) > 0;
      most = std::max(most, group->cpus.value_or(0));
    }
    if (most == 0 || !only_presets) continue;
    on_presets.push_back(&entry);
    const double held = job.cpus / job.recorded_nodes;
    // A job without GPUs may have run on a node that the cluster leaves out.
    const bool ran_here = job.gpus > 0 || !places.hosts_of(entry).empty();
    counts_threads = counts_threads || (ran_here && held > most && held <= 2.0 * most);
  }
  if (!counts_threads) return;
  const JobGuess guess = job_guess(
      "the record's CPUs are taken for threads, two to a core, as a job held more than "
      R"(its nodes' preset has cores; give the nodes as many "cpus" as Slurm counts)");
  for (JobEntry* entry : on_presets) {
    entry->job.cpus /= 2;
    entry->guesses.push_back(guess);
  }
}

}  // namespace

void settle_records(std::vector<JobEntry>& entries, const Cluster& cluster, const Scheduler& scheduler) {
  RecordSettler settler(cluster, scheduler);
  for (JobEntry& entry : entries) settler.settle(entry);
  count_threads_as_cores(entries, cluster);
}

}  // namespace gputwin::inline workloads
