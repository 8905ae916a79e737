#include "cli/sweep_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "base/transformed.hpp"
#include "formats/summary.hpp"

namespace gputwin::cli {
namespace {

std::string statistic_text(const study::ComparisonRow& row, const std::string& key) {
  if (!row.shows(key)) return "-";
  const auto& [mean, margin] = row.metrics.at(key);
  const bool spreads = margin.value_or(0) > 0 && key != "fits";
  return figure_text(key, mean) + (spreads ? " +-" + figure_text(key, margin.value_or(0)) : "");
}

std::string remark_on(const study::ComparisonRow& row) {
  if (row.succeeded == 0) return "FAILED";
  if (row.failed > 0) return fmt::format("not ranked: {} of {} FAILED", row.failed, row.failed + row.succeeded);
  return row.not_ranked.empty() ? "" : "not ranked: " + row.not_ranked;
}

}  // namespace

std::vector<std::string> short_names(const std::vector<std::string>& keys) {
  const auto last_part = [](const std::string& key) { return key.substr(key.rfind('.') + 1); };
  return transformed(keys, [&](const std::string& key) {
    return std::ranges::count(keys, last_part(key), last_part) == 1 ? last_part(key) : key;
  });
}

std::vector<std::vector<std::string>> comparison_cells(const study::Comparison& comparison) {
  std::vector<std::string> header = short_names(comparison.axes);
  header.insert(header.end(), comparison.shown.begin(), comparison.shown.end());
  header.emplace_back(comparison.ranked_by.empty() ? "" : "To best");
  std::vector<std::vector<std::string>> rows{header};
  for (const study::ComparisonRow& row : comparison.rows) {
    auto cells = transformed(row.labels, [](const std::string& label) { return printable(label, 40); });
    for (const std::string& key : comparison.shown) cells.push_back(statistic_text(row, key));
    cells.push_back(row.to_best ? fmt::format("{:.2f} x", *row.to_best) : "");
    if (!row.not_ranked.empty()) cells.push_back(remark_on(row));
    rows.push_back(std::move(cells));
  }
  return rows;
}

std::vector<std::string> comparison_notes(const study::Comparison& comparison) {
  std::vector<std::string> notes;
  if (std::ranges::any_of(comparison.rows, [](const study::ComparisonRow& row) { return row.succeeded > 1; }))
    notes.emplace_back("Means over the seeds, with the 95% confidence interval of each that varies.");
  if (comparison.ranks_per_item)
    notes.emplace_back(
        "The variants train on different amounts, so the best is that of least time for a token or sample.");
  return notes;
}

std::string summarize_comparison(const study::Comparison& comparison) {
  TextTable table(std::string(comparison.axes.size(), 'l') + std::string(comparison.shown.size() + 1, 'r') + "l");
  for (const auto& cells : comparison_cells(comparison)) table.add(cells);
  std::string text = table.text();
  for (const std::string& note : comparison_notes(comparison)) text += '\n' + note + '\n';
  return text + assumed_text(comparison.assumed);
}

std::vector<std::string> warnings_of_variants(const std::vector<study::VariantOutcome>& outcomes) {
  constexpr std::size_t most_of_each = 5;
  std::set<std::string> said;
  const auto say_once = [&](std::vector<std::string>& list, const std::string& prefix, const std::string& sentence) {
    if (list.size() == most_of_each || said.contains(sentence)) return;
    said.insert(sentence);
    list.push_back(prefix + ": " + sentence);
  };
  std::vector<std::string> warnings;
  std::vector<std::string> failures;
  for (const study::VariantOutcome& outcome : outcomes) {
    if (!outcome.result) say_once(failures, outcome.variant.folder + " FAILED", outcome.failure);
    for (const std::string& warning : sentences_in(outcome, "warnings"))
      say_once(warnings, outcome.variant.folder, warning);
  }
  warnings.insert(warnings.end(), failures.begin(), failures.end());
  return warnings;
}

std::string tally_of(const std::vector<study::VariantOutcome>& outcomes, const std::string& folder) {
  const auto reused = std::ranges::count(outcomes, true, &study::VariantOutcome::reused);
  const auto failed =
      std::ranges::count_if(outcomes, [](const study::VariantOutcome& outcome) { return !outcome.result; });
  return fmt::format("{}: {} ran, {} done before, {} failed. Wrote summary.csv, runs.csv and report.html to {}\n",
                     counted(static_cast<double>(outcomes.size()), "variant"), std::ssize(outcomes) - reused - failed,
                     reused, failed, printable(folder, 200));
}

}  // namespace gputwin::cli
