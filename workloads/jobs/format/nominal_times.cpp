#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "workloads/jobs/format/recorded_places.hpp"

namespace gputwin::inline workloads {
namespace {

/// The parts of a job took so many times as long as nominal.
struct JobSlowdown {
  double host = 1;
  double kernels = 1;

  bool operator==(const JobSlowdown&) const = default;
};

/// Gives the mean of the largest among k = `chosen` of the n slowdowns, over all ways to choose them. In falling order,
/// slowdown i (from 0) is the largest with the chance k / (n - i) times the chance that none before it was chosen.
double expected_worst(std::vector<double> slowdowns, double chosen) {
  if (slowdowns.empty()) return 1;
  std::ranges::sort(slowdowns, std::greater<>());
  auto left = static_cast<double>(slowdowns.size());
  double none_yet = 1;
  double below_worst = 0;
  for (const double slowdown : slowdowns) {
    const double chance = std::min(1.0, chosen / left);
    below_worst += none_yet * chance * (slowdowns.front() - slowdown);
    none_yet *= 1 - chance;
    left -= 1;
  }
  return slowdowns.front() - below_worst;
}

/// A time t on GPUs becomes t (busy / kernels' slowdown + (1 - busy) / host's slowdown). The results stay within the
/// ranges of their keys, so that a stored scenario can be read again.
void take_out(const JobSlowdown& slowdown, Job& job) {
  const double kernels = job.gpus == 0 ? 0 : job.gpu_busy / slowdown.kernels;
  const double on_gpus = kernels + (job.gpus == 0 ? 1 : 1 - job.gpu_busy) / slowdown.host;
  if (job.gpus > 0) job.gpu_busy = std::max(Job::least_gpu_busy, kernels / on_gpus);
  const Seconds recorded = job.phase_cycle();
  for (JobPhase& phase : job.phases) {
    phase.length = std::max(JobPhase::shortest, phase.length * (phase.on_gpu ? on_gpus : 1 / slowdown.host));
  }
  job.duration = job.duration * (job.phases.empty() ? on_gpus : job.phase_cycle() / recorded);
}

class RecordedSlowdowns {
 public:
  explicit RecordedSlowdowns(const Cluster& cluster) : cluster_(cluster), places_(cluster) {}

  /// Gives nothing if the record does not show where in this cluster the job ran.
  std::optional<JobSlowdown> of(const JobEntry& entry) {
    const Job& job = entry.job;
    if (const auto hosts = places_.hosts_of(entry); !hosts.empty()) return on(hosts, job);
    const auto [known, is_new] =
        known_.try_emplace({job.partition, job.recorded_on, job.job_class, job.gpus, job.recorded_nodes});
    if (!is_new) return known->second;
    const RecordedPlaces::Groups groups = places_.possible_groups(entry);
    RecordedPlaces::Nodes nodes;
    for (int node = 0; node < std::ssize(cluster_.nodes); ++node) {
      if (std::ranges::count(groups, &cluster_.groups[cluster_.nodes[node].group]) > 0) nodes.push_back(node);
    }
    // Without a type, only a partition that leaves out some of the nodes on which the job could run tells anything.
    const auto is_left_out = [&](const NodeGroup& group) {
      return group.count > 0 && (job.gpus == 0 || !group.slots.empty()) && std::ranges::count(groups, &group) == 0;
    };
    if (!nodes.empty() && (!job.recorded_on.empty() || std::ranges::any_of(cluster_.groups, is_left_out)))
      known->second = on(nodes, job);
    return known->second;
  }

 private:
  /// Gives null where the slowdowns of the job's class are drawn.
  [[nodiscard]] const std::vector<double>* measured_for(const Job& job) const {
    const auto& measured = cluster_.variability.slowdowns;
    if (measured.empty()) return nullptr;
    const auto found = job.job_class.empty() ? measured.begin() : measured.find(lower_case(job.job_class));
    return found == measured.end() ? nullptr : &found->second;
  }

  JobSlowdown on(const RecordedPlaces::Nodes& nodes, const Job& job) {
    const std::vector<double>* measured = job.gpus > 0 ? measured_for(job) : nullptr;
    std::vector<double> hosts;
    std::vector<double> gpus;
    for (const int node : nodes) {
      const NodePlace& place = cluster_.nodes[node];
      const NodeGroup& group = cluster_.groups[place.group];
      hosts.push_back(1 / group.cpu_speed);
      for (int slot = 0; measured != nullptr && slot < group.gpus(); ++slot) {
        if (job.recorded_on.empty() || places_.is_called(group.slots[slot], job.recorded_on))
          gpus.push_back(measured->at(place.first_gpu + slot));
      }
    }
    return {expected_worst(hosts, std::max(1, job.recorded_nodes)), expected_worst(gpus, std::ceil(job.gpus))};
  }

  const Cluster& cluster_;
  RecordedPlaces places_;
  std::map<std::tuple<std::string, RecordedPlaces::Names, std::string, double, int>, std::optional<JobSlowdown>> known_;
};

bool has_host_part(const Job& job) { return job.gpus == 0 || job.gpu_busy < 1 || !job.phases.empty(); }

bool caps_or_draws(const Cluster& cluster) {
  const Variability& variability = cluster.variability;
  return cluster.power_budget || variability.spread > 0 || variability.drift > 0 || !variability.spreads.empty() ||
         !variability.profiles.empty() ||
         std::ranges::any_of(cluster.groups, [](const NodeGroup& group) { return group.power_limit.has_value(); });
}

}  // namespace

void make_times_nominal(std::vector<JobEntry>& entries, const Cluster& cluster, const Scheduler& scheduler) {
  const bool hosts_differ =
      std::ranges::any_of(cluster.groups, [](const NodeGroup& group) { return group.cpu_speed != 1; });
  const bool gpus_differ = !cluster.variability.slowdowns.empty();
  const bool adds_more = caps_or_draws(cluster);
  const JobGuess taken_out =
      job_guess(R"(the time is taken to include the "cpu_speed" and the listed slowdowns of the )"
                "nodes that ran the job; set jobs.nominal_times if those are a what-if");
  const JobGuess nowhere = job_guess(R"(the record does not show which nodes ran the job, so "cpu_speed" and listed )"
                                     R"(slowdowns act on top of its time; export NodeList and give the nodes "hosts", )"
                                     "or set jobs.nominal_times");
  const JobGuess on_top = job_guess(
      "power limits and drawn slowdowns act on top of the recorded time; remove those "
      "that the real cluster had, or set jobs.nominal_times");
  const JobGuess one_node = job_guess(R"(the record has no count of nodes, so "cross_node_penalty" acts on top of )"
                                      R"(its time; set "recorded_nodes" in jobs.rules)");
  RecordedSlowdowns slowdowns(cluster);
  for (JobEntry& entry : entries) {
    Job& job = entry.job;
    if (!entry.recorded || entry.training) continue;
    if (adds_more && job.gpus > 0) entry.guesses.push_back(on_top);
    if (scheduler.cross_node_penalty != 1 && job.gpus > 1 && job.recorded_nodes == 0) entry.guesses.push_back(one_node);
    const bool depends_on_place = (hosts_differ && has_host_part(job)) || (gpus_differ && job.gpus > 0);
    if (!depends_on_place) continue;
    const std::optional<JobSlowdown> slowdown = slowdowns.of(entry);
    if (!slowdown) {
      entry.guesses.push_back(nowhere);
    } else if (*slowdown != JobSlowdown()) {
      take_out(*slowdown, job);
      entry.guesses.push_back(taken_out);
    }
  }
}

}  // namespace gputwin::inline workloads
