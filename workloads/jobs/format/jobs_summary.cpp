#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "base/sorting.hpp"
#include "workloads/jobs/format/jobs_result_format.hpp"

namespace gputwin::inline workloads {
namespace {

constexpr std::size_t most_group_rows = 8;

template <class Count>
std::string counted_as(Count count, std::string_view noun) {
  return counted(static_cast<double>(count), noun);
}

std::string gpu_hours(Seconds time) { return amount_text(time / hours(1)) + " GPU-hours"; }

std::string spread_text(const Spread& spread) {
  return fmt::format("mean {}, median {}, 99th percentile {}", to_text(spread.mean), to_text(spread.median),
                     to_text(spread.p99));
}

void add_disruptions(const JobsResult& result, TextTable& table) {
  if (result.preemptions + result.migrations > 0) {
    table.add(
        {"Moves", counted_as(result.preemptions, "preemption") + ", " + counted_as(result.migrations, "migration")});
  }
  if (result.gpu_failures + result.node_failures > 0) {
    table.add(
        {"Failures", fmt::format("{} and {}; {}, {} lost", counted_as(result.gpu_failures, "GPU"),
                                 counted_as(result.node_failures, "node"),
                                 counted_as(result.interruptions, "interruption"), gpu_hours(result.lost_gpu_time))});
  }
  if (result.profiling_gpu_time.positive()) table.add({"Profiling", gpu_hours(result.profiling_gpu_time)});
  if (result.reconfigurations > 0) table.add({"MIG", counted_as(result.reconfigurations, "reconfiguration")});
  if (result.remote_jobs > 0) table.add({"Remote GPUs", counted_as(result.remote_jobs, "job")});
  if (const auto& gang = result.gang) {
    table.add({"Switches", fmt::format("{}, {} by broadcast, each taking {}", grouped_text(gang->switches),
                                       percent_text(gang->broadcast_share), to_text(gang->mean_switch_time))});
  }
}

void add_figure_rows(const JobsResult& result, TextTable& table) {
  table.add({"Wait", spread_text(result.wait)});
  if (const auto& waits = result.waits) {
    table.add({"Real wait", fmt::format("{} ({})", spread_text(waits->recorded), counted_as(waits->jobs, "job"))});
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

std::string type_use_text(const std::vector<GpuTypeUse>& types) {
  if (types.size() < 2) return "";
  TextTable table("lrrr");
  table.add({"GPU", "Count", "Allocated", "Energy"});
  for (const GpuTypeUse& type : types)
    table.add({type.name, grouped_text(type.gpus), percent_text(type.utilization), to_text(type.energy)});
  return "\n" + table.text();
}

/// Shows the groups with the most GPU time.
std::string job_groups_text(const std::string& title, std::vector<GroupFigures> groups) {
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

std::string measured_jobs_text(const JobsResult& result, std::size_t failed) {
  TextTable table("ll");
  table.add({"Scheduler", fmt::format("{}, {} placement", result.policy, result.placement)});
  table.add({"Jobs", fmt::format("{} completed, {} failed, {} timed out, {} rejected", result.completed, failed,
                                 result.timed_out, result.rejected)});
  table.add({"Completion", spread_text(result.jct)});
  table.add({"Wait", "mean " + to_text(result.wait.mean)});
  table.add({"Makespan", fmt::format("{}, with the devices held for {} of it", to_text(result.makespan),
                                     percent_text(result.utilization))});
  table.add({"Moves", fmt::format("{} preempted, {} migrated", result.preemptions, result.migrations)});
  return table.text();
}

}  // namespace

std::string summarize(const JobsResult& result, const Confidence& /*confidence*/) {
  if (result.measured) return measured_jobs_text(result, result.measured->failures.size());
  TextTable table("ll");
  table.add({"Completed", counted_as(result.completed, "job")});
  if (result.timed_out > 0) table.add({"Timed out", counted_as(result.timed_out, "job")});
  for (std::size_t row = 0; row < std::min(most_group_rows, result.rejections.size()); ++row) {
    const auto& [reason, jobs] = result.rejections[row];
    table.add({"Rejected", fmt::format(R"({} ({}"{}"): {})", counted_as(jobs.size(), "job"),
                                       jobs.size() > 1 ? "first " : "", printable(jobs.front()), reason)});
  }
  if (result.rejections.size() > most_group_rows)
    table.add({"", fmt::format("{} in all; --json gives every reason", counted_as(result.rejected, "job"))});
  if (result.completed + result.timed_out == 0) return table.text();
  add_figure_rows(result, table);
  return table.text() + type_use_text(result.gpu_types) + job_groups_text("Partition", result.partitions) +
         (result.users.empty() ? job_groups_text("Account", result.accounts) : job_groups_text("User", result.users));
}

}  // namespace gputwin::inline workloads
