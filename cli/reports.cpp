#include "cli/reports.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "cli/sweep_summary.hpp"

namespace gputwin::cli {
namespace {

using viz::BarChart;

BarChart metric_chart(const study::Comparison& comparison, const std::string& key) {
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
  BarChart chart{figure_label(key), key, {key}};
  const std::vector<std::string> names = short_names(comparison.axes);
  for (const study::ComparisonRow* row : rows) {
    const auto& [mean, margin] = row->metrics.at(key);
    BarChart::Bar bar{.values = {mean}, .margin = margin};
    for (std::size_t axis = 0; axis < names.size(); ++axis)
      bar.label += fmt::format("{}{} {}", axis == 0 ? "" : ", ", names[axis], row->labels[axis]);
    if (!row->not_ranked.empty()) bar.remark = "not ranked: " + row->not_ranked;
    chart.bars.push_back(std::move(bar));
  }
  return chart;
}

BarChart paired_chart(std::string title, const std::vector<study::Verdict::Line>& lines) {
  BarChart chart{.title = std::move(title), .key = "time_s", .parts = {"predicted", "measured"}, .stacked = false};
  for (const study::Verdict::Line& line : lines) {
    chart.bars.push_back({.label = line.name,
                          .values = {line.predicted.value(), line.measured.value()},
                          .remark = line.measured.positive() ? fmt::format("{:+.1f}%", 100 * line.error()) : ""});
  }
  return chart;
}

}  // namespace

viz::Page sweep_page(const std::string& name, const study::Comparison& comparison,
                     const std::vector<std::string>& warnings) {
  constexpr std::size_t most_charts = 12;
  viz::Page page(name, fmt::format("Sweep of {}", counted(static_cast<double>(comparison.rows.size()), "variant")));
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

viz::Page validation_page(const std::string& name, const study::Verdict& verdict, double tolerance) {
  viz::Page page(name, fmt::format("Predicted against measured {}", verdict.whole.name));
  page.add_figures({{"Predicted", "time_s", verdict.whole.predicted.value()},
                    {"Measured", "time_s", verdict.whole.measured.value()}});
  page.add_verdict("Error", fmt::format("{:+.1f}%, {} the tolerance of {:g}%", 100 * verdict.whole.error(),
                                        within(verdict, tolerance) ? "within" : "OUTSIDE", 100 * tolerance));
  page.add_verdict("The largest difference", verdict.cause);
  page.add_list(verdict.warnings, true);
  page.add_chart(paired_chart("The whole", {verdict.whole}));
  page.add_chart(paired_chart("Its parts", verdict.by_kind));
  page.add_chart(paired_chart("Time in kernels", verdict.by_rank));
  page.add_assumed(verdict.assumed);
  return page;
}

}  // namespace gputwin::cli
