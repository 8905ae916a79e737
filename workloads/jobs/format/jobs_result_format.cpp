#include "workloads/jobs/format/jobs_result_format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "base/io/csv_rows.hpp"
#include "base/transformed.hpp"
#include "hardware/mig.hpp"
#include "workloads/jobs/format/job_format.hpp"

namespace gputwin::inline workloads {
namespace {

void add_spread(Json& json, std::string_view name, const Spread& spread) {
  json.set(fmt::format("mean_{}_s", name), spread.mean.value())
      .set(fmt::format("median_{}_s", name), spread.median.value())
      .set(fmt::format("p99_{}_s", name), spread.p99.value());
}

Json write_groups(const std::vector<GroupFigures>& groups) {
  Json json = Json::object();
  for (const GroupFigures& group : groups) {
    json.set(group.name, Json::object({{"jobs", group.jobs},
                                       {"mean_wait_s", group.mean_wait.value()},
                                       {"mean_jct_s", group.mean_jct.value()},
                                       {"mean_slowdown", group.mean_slowdown},
                                       {"gpu_time_s", group.gpu_time.value()}}));
  }
  return json;
}

Json write_gpu_types(const JobsResult& result) {
  Json json = Json::array();
  for (const GpuTypeUse& type : result.gpu_types) {
    Json use = Json::object({{"gpu", type.name},
                             {"count", type.gpus},
                             {"gpu_time_s", (result.makespan * type.utilization * type.gpus).value()},
                             {"gpu_utilization", type.utilization}});
    if (!result.measured) use.set("energy_j", type.energy.value());
    json.push(std::move(use));
  }
  return json;
}

Json write_waits(const std::optional<WaitComparison>& waits) {
  if (!waits) return {};
  Json json = Json::object({{"jobs", waits->jobs}});
  add_spread(json, "recorded", waits->recorded);
  add_spread(json, "simulated", waits->simulated);
  return json.set("mean_absolute_error_s", waits->mean_absolute_error.value()).set("correlation", waits->correlation);
}

Json write_gang(const std::optional<GangFigures>& gang) {
  if (!gang) return {};
  return Json::object({{"switches", gang->switches},
                       {"mean_switch_time_s", gang->mean_switch_time.value()},
                       {"broadcast_share", gang->broadcast_share}});
}

Json write_series(const JobsResult& result) {
  const ClusterSeries& series = result.series;
  const auto column = [&](auto figure) { return Json(transformed(series.samples, figure)); };
  Json json = Json::object({{"start_s", series.start.value()},
                            {"interval_s", series.interval.value()},
                            {"queue_length", column(&ClusterSample::queued)},
                            {"running_jobs", column(&ClusterSample::running)},
                            {"busy_gpus", column(&ClusterSample::busy_gpus)}});
  if (!result.measured) json.set("active_gpus", column(&ClusterSample::active_gpus));
  json.set("stranded_gpus", column(&ClusterSample::stranded_gpus))
      .set("failed_gpus", column(&ClusterSample::failed_gpus));
  if (!result.measured)
    json.set("gpu_power_w", column([](const ClusterSample& sample) { return sample.power.value(); }));
  return json.set("cost_per_hour", result.cost ? column(&ClusterSample::cost_per_hour) : Json());
}

std::string placement_text(const JobPlace& place, const Cluster& cluster) {
  std::vector<std::string> names = place_names(place.gpus, cluster);
  for (const int node : place.nodes) names.push_back(cluster.node_name(node));
  return fmt::format("{}", fmt::join(names, " "));
}

std::string use_cells(const JobOutcome& outcome, const JobsResult& result) {
  return fmt::format("{:.10g},{},{},{},{},", outcome.gpu_time.value(),
                     result.measured ? "" : fmt::format("{:.0f}", outcome.energy.value()), outcome.preemptions,
                     outcome.migrations, outcome.failures);
}

/// The text is empty unless the job was rejected, or failed on hardware.
std::string reason_of_job(std::size_t job, const JobsResult& result) {
  if (result.measured && result.measured->failures.contains(job)) return result.measured->failures.at(job);
  const JobOutcome& outcome = result.outcomes[job];
  return outcome.end == JobEnd::rejected ? result.rejections[outcome.rejection].reason : "";
}

}  // namespace

Seconds gpu_time_of(const JobsResult& result) {
  Seconds sum;
  for (const JobOutcome& outcome : result.outcomes) sum += outcome.gpu_time;
  return sum;
}

void add_figures(Json& json, const JobsResult& result, const Confidence& /*confidence*/) {
  const auto if_simulated = [&](double figure) { return result.measured ? Json() : Json(figure); };
  json.set("policy", result.policy)
      .set("placement", result.placement)
      .set("jobs_completed", result.completed)
      .set("jobs_timed_out", result.timed_out)
      .set("jobs_rejected", result.rejected);
  add_spread(json, "jct", result.jct);
  add_spread(json, "wait", result.wait);
  Json rejections = Json::array();
  for (const Rejection& rejection : result.rejections) {
    rejections.push(Json::object({{"reason", rejection.reason}, {"jobs", rejection.jobs}}));
  }
  json.set("makespan_s", result.makespan.value())
      .set("gpu_time_s", gpu_time_of(result).value())
      .set("gpu_utilization", result.utilization)
      .set("gpu_activity", if_simulated(result.activity))
      .set("fragmentation", result.fragmentation)
      .set("mean_slowdown", result.mean_slowdown)
      .set("fairness", result.fairness)
      .set("user_fairness", result.user_fairness)
      .set("mean_queue_length", result.mean_queue)
      .set("max_queue_length", result.longest_queue)
      .set("energy_j", if_simulated(result.energy.value()))
      .set("peak_gpu_power_w", if_simulated(result.peak_gpu_power.value()))
      .set("total_cost", result.cost)
      .set("standing_cost", result.standing_cost)
      .set("purchase_price", result.purchase_price)
      .set("preemptions", result.preemptions)
      .set("migrations", result.migrations)
      .set("gpu_failures", result.gpu_failures)
      .set("node_failures", result.node_failures)
      .set("interruptions", result.interruptions)
      .set("lost_gpu_time_s", result.lost_gpu_time.value())
      .set("profiling_gpu_time_s", result.profiling_gpu_time.value())
      .set("mig_reconfigurations", result.reconfigurations)
      .set("remote_jobs", result.remote_jobs)
      .set("gang", write_gang(result.gang))
      .set("by_gpu_type", write_gpu_types(result))
      .set("by_user", write_groups(result.users))
      .set("by_account", write_groups(result.accounts))
      .set("by_partition", write_groups(result.partitions))
      .set("recorded_waits", write_waits(result.waits))
      .set("rejected", std::move(rejections))
      .set("skipped", skipped_rows_value().write(result.skipped))
      .set("over_time", write_series(result));
}

std::string write_jobs_csv(const JobsResult& result, const JobList& list, const Cluster& cluster) {
  std::string text = std::string(jobs_csv_first_columns) +
                     "wait_s,jct_s,gpu_time_s,energy_j,preemptions,migrations,"
                     "failures,recorded_wait_s,user,partition,reason\n";
  const auto out = std::back_inserter(text);
  for (std::size_t index = 0; index < list.jobs.size(); ++index) {
    const Job& job = list.jobs[index];
    const JobOutcome& outcome = result.outcomes[index];
    const std::string reason = reason_of_job(index, result);
    fmt::format_to(out, "{},{:.13g},", csv_cell(job.id), job.submit.value());
    if (outcome.end == JobEnd::rejected) {
      fmt::format_to(out, ",,{},,rejected,,,{}", job.gpus, outcome.failures > 0 ? use_cells(outcome, result) : ",,,,,");
    } else {
      const JobPlace& place = result.places[index];
      fmt::format_to(out, "{:.13g},{:.13g},{},{},{},{:.10g},{:.10g},{}", outcome.start.value(), outcome.finish.value(),
                     job.model ? static_cast<double>(place.gpus.size()) : job.gpus,
                     csv_cell(placement_text(place, cluster)), reason.empty() ? name_of(outcome.end) : "failed",
                     (outcome.start - job.submit).value(), (outcome.finish - job.submit).value(),
                     use_cells(outcome, result));
    }
    if (job.recorded_wait) fmt::format_to(out, "{:.10g}", job.recorded_wait->value());
    fmt::format_to(out, ",{},{},{}\n", csv_cell(job.user), csv_cell(job.partition),
                   reason.empty() ? "" : csv_cell(reason));
  }
  return text;
}

}  // namespace gputwin::inline workloads
