#include <fmt/format.h>

#include <algorithm>

#include "base/io/figure_text.hpp"
#include "study/sweep/comparison.hpp"

namespace gputwin::study {
namespace {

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
