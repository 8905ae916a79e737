#include "real/dispatch/jobs_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "base/io/quantity_text.hpp"
#include "formats/result_format.hpp"
#include "workloads/jobs/format/jobs_result_format.hpp"

namespace gputwin::real {
namespace {

bool has_failed(const JobProcess& job) { return !job.ending().value_or(Ending{}).succeeded(); }

/// As they are written, with their quotes.
std::vector<std::string> cells_of(const std::string& row) {
  std::vector<std::string> cells(1);
  for (bool quoted = false; const char letter : row) {
    quoted = quoted != (letter == '"');
    if (letter == ',' && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  return cells;
}

/// The simulator's table, in which no job can fail and energy is estimated.
std::string measured_csv(const std::string& simulated, const std::vector<JobProcess>& jobs) {
  std::istringstream rows(simulated);
  std::string row;
  std::getline(rows, row);
  std::string text = row + "\n";
  const std::vector<std::string> header = cells_of(row);
  for (const JobProcess& job : jobs) {
    std::getline(rows, row);
    std::vector<std::string> cells = cells_of(row);
    const auto cell = [&](std::string_view column) -> std::string& {
      return cells.at(std::ranges::find(header, column) - header.begin());
    };
    cell("energy_j").clear();
    if (has_failed(job)) {
      cell("state") = "failed";
      cell("reason") = job.ending().value_or(Ending{}).text();
    }
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

Json job_json(const Job& job, const JobProcess& process, const Cluster& cluster) {
  Json runs = Json::array();
  for (const JobProcess::Run& run : process.runs()) {
    runs.push(Json::object({{"gpus", cluster.gpu_ranges(run.gpus)},
                            {"time_s", run.time.value()},
                            {"steps", job.steps > 0 ? Json(run.steps) : Json()}}));
  }
  const std::optional<Ending>& ending = process.ending();
  return Json::object({{"id", job.id},
                       {"folder", "jobs/" + process.folder().filename().string()},
                       {"exit_status", ending ? Json(ending->shell_status()) : Json()},
                       {"runs", runs}});
}

std::vector<std::string> warnings_of(const Scenario& scenario, const JobsResult& result) {
  std::vector<std::string> warnings;
  warnings.reserve(result.rejections.size());
  for (const Rejection& rejection : result.rejections) {
    warnings.push_back(fmt::format(R"({} could not run, the first "{}": {})", rejection.jobs.size(),
                                   printable(rejection.jobs.front()), rejection.reason));
  }
  const Cluster& cluster = scenario.cluster;
  if (cluster.nodes.size() > 1)
    warnings.push_back(
        fmt::format("one machine played {} nodes, so no network lay between them", cluster.nodes.size()));
  if (cluster.failures || cluster.power_budget)
    warnings.emplace_back("failures and power budgets are only simulated, and were not applied");
  return warnings;
}

}  // namespace

Report jobs_report(const Scenario& scenario, const JobsResult& result, Timeline timeline,
                   const std::vector<JobProcess>& jobs, const Json& timings) {
  const auto& list = std::get<JobList>(scenario.workload);
  const auto failed = static_cast<int>(std::ranges::count_if(jobs, has_failed));
  std::erase_if(timeline.counters,
                [](const Counter& counter) { return lower_case(counter.name).find("power") != std::string::npos; });
  Report report{.timeline = std::move(timeline),
                .warnings = warnings_of(scenario, result),
                .more_files = {{"jobs.csv", measured_csv(write_jobs_csv(result, list, scenario.cluster), jobs)}},
                .job_times = viz::times_of(result, list)};
  report.result = write_result({.name = scenario.name, .figures = result, .warnings = report.warnings});
  report.result.set("jobs_completed", result.completed - failed).set("jobs_failed", failed);
  for (const char* key : {"energy_j", "peak_gpu_power_w", "gpu_activity"}) report.result.set(key, {});
  for (const char* key : {"over_time.gpu_power_w", "over_time.active_gpus"}) report.result.set_path(key, {});
  for (std::size_t type = 0; type < result.gpu_types.size(); ++type)
    report.result.set_path(fmt::format("by_gpu_type.{}.energy_j", type), {});
  Json processes = Json::array();
  for (std::size_t job = 0; job < jobs.size(); ++job)
    processes.push(job_json(list.jobs[job], jobs[job], scenario.cluster));
  report.result.set("measured", Json::object({{"timings", timings}, {"jobs", processes}}));

  report.summary = fmt::format(
      "Scheduler   {}, {} placement\nJobs        {} completed, {} failed, {} timed out, {} rejected\n"
      "Completion  mean {}, median {}, 99th percentile {}\nWait        mean {}\nMakespan    {}, with the devices held "
      "for {} of it\n"
      "Moves       {} preempted, {} migrated\n",
      result.policy, result.placement, result.completed - failed, failed, result.timed_out, result.rejected,
      to_text(result.jct.mean), to_text(result.jct.median), to_text(result.jct.p99), to_text(result.wait.mean),
      to_text(result.makespan), percent_text(result.utilization), result.preemptions, result.migrations);
  if (const auto first = std::ranges::find_if(jobs, has_failed); first != jobs.end()) {
    report.failure = fmt::format(R"({} of {} jobs failed; the first, "{}", {}: see {})", failed, jobs.size(),
                                 printable(list.jobs[first - jobs.begin()].id),
                                 first->ending().value_or(Ending{}).text(), (first->folder() / "log.txt").string());
  }
  return report;
}

}  // namespace gputwin::real
