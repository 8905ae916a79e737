#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "base/limits.hpp"
#include "formats/scenario.hpp"
#include "study/sweep/comparison.hpp"
#include "study/sweep/sweep.hpp"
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

constexpr double rounding = 1e-9;

void mark_smaller_workloads(std::vector<ComparisonRow>& rows) {
  double largest = 0;
  for (const ComparisonRow& row : rows) {
    if (row.not_ranked.empty()) largest = std::max(largest, row.work.size);
  }
  for (ComparisonRow& row : rows) {
    if (row.not_ranked.empty() && row.work.size < largest * (1 - rounding)) row.not_ranked = "a smaller workload";
  }
}

/// Counts the tokens or samples that a row's time covers.
double items_in(const ComparisonRow& row, const std::string& key) {
  const bool is_of_whole_run = key == "total_time_s" || key == "checkpoint_time_s" || key == "failure_time_s";
  const auto steps = row.metrics.find("steps");
  return row.work.batch * (is_of_whole_run && steps != row.metrics.end() ? steps->second.mean : 1);
}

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

std::string shortfall_of(std::span<const VariantOutcome> repeats) {
  const auto reason_of = [](const VariantOutcome& one) { return one.result ? shortfall_of(*one.result) : "failed"; };
  const auto falls_short = [&](const VariantOutcome& one) { return !reason_of(one).empty(); };
  const auto first = std::ranges::find_if(repeats, falls_short);
  if (first == repeats.end()) return "";
  const auto count = std::ranges::count_if(repeats, falls_short);
  if (count == std::ssize(repeats)) return reason_of(*first);
  return fmt::format("{} ({} of {} seeds)", reason_of(*first), count, repeats.size());
}

void rank_rows(Comparison& comparison) {
  mark_smaller_workloads(comparison.rows);
  if (comparison.rows.size() < 2 || comparison.shown.empty() || !is_time_key(comparison.shown.front())) return;
  const std::string& key = comparison.shown.front();
  std::vector<ComparisonRow*> ranked;
  for (ComparisonRow& row : comparison.rows) {
    if (row.not_ranked.empty() && row.metrics.contains(key)) ranked.push_back(&row);
  }
  const auto time_per_item = [&](const ComparisonRow* row) { return row->metrics.at(key).mean / items_in(*row, key); };
  if (ranked.empty()) return;
  const double best = time_per_item(std::ranges::min(ranked, {}, time_per_item));
  if (best <= 0) return;
  comparison.ranked_by = key;
  for (ComparisonRow* row : ranked) {
    row->to_best = time_per_item(row) / best;
    if (items_in(*row, key) != items_in(*ranked.front(), key)) comparison.ranks_per_item = true;
  }
}

}  // namespace gputwin::study
