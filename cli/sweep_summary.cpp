#include "cli/sweep_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "base/transformed.hpp"
#include "formats/result_format.hpp"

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

/// Gives the last part of each key, where that tells the keys apart.
std::vector<std::string> short_names(const std::vector<std::string>& keys) {
  const auto last_part = [](const std::string& key) { return key.substr(key.rfind('.') + 1); };
  return transformed(keys, [&](const std::string& key) {
    return std::ranges::count(keys, last_part(key), last_part) == 1 ? last_part(key) : key;
  });
}

/// Gives the table of a sweep as people read it. The first row is its header.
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

/// Gives sentences on how to read the table.
std::vector<std::string> comparison_notes(const study::Comparison& comparison) {
  std::vector<std::string> notes;
  if (std::ranges::any_of(comparison.rows, [](const study::ComparisonRow& row) { return row.succeeded > 1; }))
    notes.emplace_back("Means over the seeds, with the 95% confidence interval of each that varies.");
  if (comparison.ranks_per_item)
    notes.emplace_back(
        "The variants train on different amounts, so the best is that of least time for a token or sample.");
  return notes;
}

viz::BarChart metric_chart(const study::Comparison& comparison, const std::string& key) {
  std::vector<const study::ComparisonRow*> rows;
  for (const study::ComparisonRow& row : comparison.rows) {
    if (row.shows(key)) rows.push_back(&row);
  }
  // A long list is cut short, so the best go first.
  if (constexpr std::size_t many = 24; rows.size() > many) {
    std::ranges::sort(rows, {}, [&](const study::ComparisonRow* row) {
      const double value = key == comparison.ranked_by ? row->to_best.value_or(0) : row->metrics.at(key).mean;
      return std::pair(!row->not_ranked.empty(), is_time_key(key) ? value : -value);
    });
  }
  viz::BarChart chart{figure_label(key), key, {key}};
  const std::vector<std::string> names = short_names(comparison.axes);
  for (const study::ComparisonRow* row : rows) {
    const auto& [mean, margin] = row->metrics.at(key);
    viz::BarChart::Bar bar{.values = {mean}, .margin = margin};
    for (std::size_t axis = 0; axis < names.size(); ++axis)
      bar.label += fmt::format("{}{} {}", axis == 0 ? "" : ", ", names[axis], row->labels[axis]);
    if (!row->not_ranked.empty()) bar.remark = "not ranked: " + row->not_ranked;
    chart.bars.push_back(std::move(bar));
  }
  return chart;
}

}  // namespace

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

viz::Page sweep_page(const std::string& name, const study::Comparison& comparison,
                     const std::vector<std::string>& warnings) {
  constexpr std::size_t most_charts = 12;
  viz::Page page(name, fmt::format("Sweep of {}", counted(comparison.rows.size(), "variant")));
  page.add_list(comparison.warnings, true);
  page.add_list(warnings, true);
  page.add_table(comparison_cells(comparison));
  page.add_list(comparison_notes(comparison));
  page.add_assumed(comparison.assumed);
  page.add_heading("Variants compared");
  for (const std::string& key : std::span(comparison.shown).first(std::min(most_charts, comparison.shown.size()))) {
    if (key != "fits") page.add_chart(metric_chart(comparison, key));
  }
  return page;
}

}  // namespace gputwin::cli
