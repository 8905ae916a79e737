#include "cli/jobs_summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/sorting.hpp"
#include "workloads/jobs/format/jobs_result_format.hpp"

namespace gputwin::cli {
namespace {

constexpr std::size_t most_group_rows = 8;

template <class Count>
std::string count_of(Count count, std::string_view noun) {
  return counted(static_cast<double>(count), noun);
}

std::string gpu_hours(Seconds time) { return amount_text(time / hours(1)) + " GPU-hours"; }

std::string spread_text(const Spread& spread) {
  return fmt::format("mean {}, median {}, 99th percentile {}", to_text(spread.mean), to_text(spread.median),
                     to_text(spread.p99));
}

std::string scheduler_text(const Scheduler& scheduler) {
  std::string text = fmt::format("{}, {} placement", scheduler.policy, scheduler.placement);
  if (scheduler.round) text += ", in rounds of " + to_text(*scheduler.round);
  if (!scheduler.sticky) text += ", not sticky";
  if (!scheduler.heterogeneity_aware) text += ", blind to GPU types";
  if (scheduler.priority.age > 0 || scheduler.priority.fair_share > 0) text += ", by priority";
  if (scheduler.remote_gpus != RemoteGpus::off) text += fmt::format(", {} remote GPUs", name_of(scheduler.remote_gpus));
  return text;
}

void add_disruptions(const JobsResult& result, TextTable& table) {
  if (result.preemptions + result.migrations > 0) {
    table.add({"Moves", count_of(result.preemptions, "preemption") + ", " + count_of(result.migrations, "migration")});
  }
  if (result.gpu_failures + result.node_failures > 0) {
    table.add(
        {"Failures", fmt::format("{} and {}; {}, {} lost", count_of(result.gpu_failures, "GPU"),
                                 count_of(result.node_failures, "node"), count_of(result.interruptions, "interruption"),
                                 gpu_hours(result.lost_gpu_time))});
  }
  if (result.profiling_gpu_time.positive()) table.add({"Profiling", gpu_hours(result.profiling_gpu_time)});
  if (result.reconfigurations > 0) table.add({"MIG", count_of(result.reconfigurations, "reconfiguration")});
  if (result.remote_jobs > 0) table.add({"Remote GPUs", count_of(result.remote_jobs, "job")});
  if (const auto& gang = result.gang) {
    table.add({"Switches", fmt::format("{}, {} by broadcast, each taking {}", grouped_text(gang->switches),
                                       percent_text(gang->broadcast_share), to_text(gang->mean_switch_time))});
  }
}

void add_figures(const JobsResult& result, TextTable& table) {
  table.add({"Wait", spread_text(result.wait)});
  if (const auto& waits = result.waits) {
    table.add({"Real wait", fmt::format("{} ({})", spread_text(waits->recorded), count_of(waits->jobs, "job"))});
    table.add(
        {"", fmt::format("the simulated wait of a job is off by {} on average{}", to_text(waits->mean_absolute_error),
                         waits->correlation ? fmt::format(", correlation {:.2f}", *waits->correlation) : "")});
  }
  table.add({"Completion", spread_text(result.jct)});
  table.add({"Makespan", to_text(result.makespan)});
  table.add({"Queue", fmt::format("{} on average, {} at most", amount_text(result.mean_queue),
                                  grouped_text(result.longest_queue))});
  table.add({"GPU time", fmt::format("{} allocated ({}), {} in kernels, {} idle on nodes in use",
                                     percent_text(result.utilization), gpu_hours(gpu_time_of(result)),
                                     percent_text(result.activity), percent_text(result.fragmentation))});
  table.add({"Fairness", fmt::format("{:.2f} of 1; a job takes {} times its ideal on average", result.fairness,
                                     amount_text(result.mean_slowdown))});
  table.add(
      {"Energy", fmt::format("{}; the GPUs draw {} at most", to_text(result.energy), to_text(result.peak_gpu_power))});
  if (result.cost && result.standing_cost) {
    table.add({"Cost", fmt::format("{} for nodes in use, {} for all throughout", amount_text(*result.cost),
                                   amount_text(*result.standing_cost))});
  }
  if (result.purchase_price) table.add({"Purchase", amount_text(*result.purchase_price)});
  add_disruptions(result, table);
}

std::string gpu_types_text(const std::vector<GpuTypeUse>& types) {
  if (types.size() < 2) return "";
  TextTable table("lrrr");
  table.add({"GPU", "Count", "Allocated", "Energy"});
  for (const GpuTypeUse& type : types)
    table.add({type.name, grouped_text(type.gpus), percent_text(type.utilization), to_text(type.energy)});
  return "\n" + table.text();
}

/// Those with the most GPU time.
std::string groups_text(const std::string& title, std::vector<GroupFigures> groups) {
  if (groups.size() < 2) return "";
  sort_by(groups, [](const GroupFigures& group) { return -group.gpu_time.value(); });
  TextTable table("lrrrr");
  table.add({title, "Jobs", "Mean wait", "Mean completion", "GPU-hours"});
  for (std::size_t row = 0; row < std::min(most_group_rows, groups.size()); ++row) {
    const GroupFigures& group = groups[row];
    table.add({printable(group.name), grouped_text(group.jobs), to_text(group.mean_wait), to_text(group.mean_jct),
               amount_text(group.gpu_time / hours(1))});
  }
  return "\n" + table.text() +
         (groups.size() > most_group_rows ? fmt::format("and {} more\n", groups.size() - most_group_rows) : "");
}

}  // namespace

void describe_jobs(const JobList& list, const Cluster& cluster, TextTable& table) {
  const Seconds span = list.jobs.back().submit - list.jobs.front().submit;
  const auto models = std::ranges::count_if(list.jobs, [](const Job& job) { return job.model != nullptr; });
  table.add({"Jobs", fmt::format("{}, submitted {}{}", grouped_text(static_cast<double>(list.jobs.size())),
                                 span.positive() ? "over " + to_text(span) : "at once",
                                 models > 0 ? fmt::format("; {} timed by their models",
                                                          grouped_text(static_cast<double>(models)))
                                            : "")});
  for (const SkippedRows& rows : list.skipped) {
    table.add({"Skipped", fmt::format("{}: {} (first at {})", count_of(rows.count, "row"), rows.reason, rows.first)});
  }
  int cards = 0;
  for (const NodeGroup& group : cluster.groups) cards += group.count * group.cards();
  table.add({"Cluster", count_of(cards, "GPU") + " on " + count_of(cluster.nodes.size(), "node")});
  table.add({"Scheduler", scheduler_text(list.scheduler)});
}

std::string summarize(const JobsResult& result) {
  TextTable table("ll");
  table.add({"Completed", count_of(result.completed, "job")});
  if (result.timed_out > 0) table.add({"Timed out", count_of(result.timed_out, "job")});
  for (std::size_t row = 0; row < std::min(most_group_rows, result.rejections.size()); ++row) {
    const auto& [reason, jobs] = result.rejections[row];
    table.add({"Rejected", fmt::format(R"({} ({}"{}"): {})", count_of(jobs.size(), "job"),
                                       jobs.size() > 1 ? "first " : "", printable(jobs.front()), reason)});
  }
  if (result.rejections.size() > most_group_rows)
    table.add({"", fmt::format("{} in all; --json gives every reason", count_of(result.rejected, "job"))});
  if (result.completed + result.timed_out == 0) return table.text();
  add_figures(result, table);
  return table.text() + gpu_types_text(result.gpu_types) + groups_text("Partition", result.partitions) +
         (result.users.empty() ? groups_text("Account", result.accounts) : groups_text("User", result.users));
}

}  // namespace gputwin::cli
