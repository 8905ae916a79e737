#include "study/sweep/work.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/io/text_table.hpp"
#include "base/limits.hpp"
#include "formats/scenario.hpp"
#include "workloads/jobs/job_model.hpp"

namespace gputwin::study {
namespace {

WorkAsked work_asked(const Training& training) {
  const double length = training.model.transformer() != nullptr ? training.sequence_length : 1;
  return {.size = training.model.parameters(), .batch = static_cast<double>(training.global_batch) * length};
}

WorkAsked work_asked(const JobList& list) {
  WorkAsked work{.size = 0};
  for (const Job& job : list.jobs) {
    if (job.model) {
      const WorkAsked step = work_asked(job.model->forms.front().training);
      // This nominal rate only lets trainings be summed with jobs of a stated duration.
      constexpr double parameter_tokens_per_second = 1e14;
      work.size += static_cast<double>(job.steps) * step.size * step.batch / parameter_tokens_per_second;
    } else {
      // A share of a GPU and no GPU count as one, as the job is the same whether or not it shares.
      work.size += job.duration.value() * std::max(1.0, job.gpus);
    }
  }
  return work;
}

WorkAsked work_asked(const CollectiveBenchmark& benchmark) {
  WorkAsked work{.size = 0};
  // The number of ranks is the cluster's matter, so the operations are weighed at one number.
  for (const Bytes size : benchmark.sizes) work.size += size.value() * bus_factor(benchmark.op, limits::gpus);
  return work;
}

/// A recorded step is re-timed whole on any cluster.
WorkAsked work_asked(const TraceReplay& /*replay*/) { return {}; }

}  // namespace

WorkAsked work_of(const Scenario& scenario) {
  return std::visit([](const auto& workload) { return work_asked(workload); }, scenario.workload);
}

std::string shortfall_of(const Field& result) {
  if (const auto fits = result.find("fits"); fits && !fits->boolean()) return "does not fit";
  std::vector<std::string> parts;
  for (const auto& [key, fate] :
       {std::pair("jobs_rejected", "rejected"), {"jobs_timed_out", "timed out"}, {"jobs_failed", "failed"}}) {
    const int jobs = result.has(key) ? result[key].integer(0, limits::jobs) : 0;
    if (jobs > 0) parts.push_back(fmt::format("{} {}", counted(jobs, "job"), fate));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace gputwin::study
