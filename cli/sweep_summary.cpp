#include "cli/sweep_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/io/figure_text.hpp"
#include "core/io/quantity_text.hpp"
#include "core/io/text_table.hpp"

namespace gputwin {
namespace {

std::string statistic_text(const ComparisonRow& row, const std::string& key) {
  const auto found = row.metrics.find(key);
  if (found == row.metrics.end()) return "-";
  const auto& [mean, margin] = found->second;
  const bool spreads = margin.value_or(0) > 0 && key != "fits";
  return figure_text(key, mean) + (spreads ? " +-" + figure_text(key, margin.value_or(0)) : "");
}

/// The first figure shown, if it is a time and the row's plan fits.
std::optional<double> rival_time(const ComparisonRow& row, const Comparison& comparison) {
  if (comparison.shown.empty()) return std::nullopt;
  const std::string& key = comparison.shown.front();
  const auto time = row.metrics.find(key);
  const auto fits = row.metrics.find("fits");
  const bool counts =
      is_time_key(key) && time != row.metrics.end() && (fits == row.metrics.end() || fits->second.mean == 1);
  return counts ? std::optional(time->second.mean) : std::nullopt;
}

}  // namespace

std::vector<std::string> short_names(const std::vector<std::string>& keys) {
  const auto last_part = [](const std::string& key) { return key.substr(key.rfind('.') + 1); };
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const std::string& key : keys) {
    names.push_back(std::ranges::count(keys, last_part(key), last_part) == 1 ? last_part(key) : key);
  }
  return names;
}

std::vector<std::vector<std::string>> comparison_cells(const Comparison& comparison) {
  double best = std::numeric_limits<double>::infinity();
  for (const ComparisonRow& row : comparison.rows) best = std::min(best, rival_time(row, comparison).value_or(best));
  const bool ranks = std::isfinite(best) && best > 0 && comparison.rows.size() > 1;
  std::vector<std::string> header = short_names(comparison.axes);
  header.insert(header.end(), comparison.shown.begin(), comparison.shown.end());
  header.emplace_back(ranks ? "To best" : "");
  std::vector<std::vector<std::string>> rows{header};
  for (const ComparisonRow& row : comparison.rows) {
    std::vector<std::string> cells;
    cells.reserve(header.size() + 1);
    for (const std::string& label : row.labels) cells.push_back(printable(label, 40));
    for (const std::string& key : comparison.shown) cells.push_back(statistic_text(row, key));
    const auto time = ranks ? rival_time(row, comparison) : std::nullopt;
    cells.push_back(time ? fmt::format("{:.2f} x", *time / best) : "");
    if (row.failed > 0) {
      cells.push_back(row.succeeded == 0 ? "FAILED"
                                         : fmt::format("{} of {} FAILED", row.failed, row.failed + row.succeeded));
    }
    rows.push_back(std::move(cells));
  }
  return rows;
}

std::string summarize_comparison(const Comparison& comparison) {
  TextTable table(std::string(comparison.axes.size(), 'l') + std::string(comparison.shown.size() + 1, 'r') + "l");
  for (const auto& cells : comparison_cells(comparison)) table.add(cells);
  const bool repeated =
      std::ranges::any_of(comparison.rows, [](const ComparisonRow& row) { return row.succeeded > 1; });
  return table.text() +
         (repeated ? "\nMeans over the seeds, with the 95% confidence interval of each that varies.\n" : "");
}

std::vector<std::string> warnings_of_variants(const std::vector<VariantOutcome>& outcomes) {
  constexpr std::size_t most_of_each = 5;
  std::set<std::string> said;
  std::vector<std::string> warnings;
  std::vector<std::string> failures;
  for (const VariantOutcome& outcome : outcomes) {
    if (!outcome.result) {
      if (failures.size() < most_of_each && said.insert(outcome.failure).second) {
        failures.push_back(fmt::format("{} FAILED: {}", outcome.variant.folder, outcome.failure));
      }
    } else if (const auto own = outcome.result->find("warnings")) {
      for (const Field& warning : own->items()) {
        if (warnings.size() == most_of_each || !said.insert(warning.text()).second) continue;
        warnings.push_back(fmt::format("{}: {}", outcome.variant.folder, warning.text()));
      }
    }
  }
  warnings.insert(warnings.end(), failures.begin(), failures.end());
  return warnings;
}

std::string tally_of(const std::vector<VariantOutcome>& outcomes, const std::string& folder) {
  const auto reused = std::ranges::count(outcomes, true, &VariantOutcome::reused);
  const auto failed = std::ranges::count_if(outcomes, [](const VariantOutcome& outcome) { return !outcome.result; });
  return fmt::format("{}: {} ran, {} done before, {} failed. Wrote summary.csv, runs.csv and report.html to {}\n",
                     counted(static_cast<double>(outcomes.size()), "variant"), std::ssize(outcomes) - reused - failed,
                     reused, failed, printable(folder, 200));
}

}  // namespace gputwin
