#include <algorithm>

#include "base/io/figure_text.hpp"
#include "viz/viewer/differences.hpp"
#include "viz/viewer/ui/screen.hpp"

namespace gputwin::viz {
namespace {

constexpr std::size_t longest_sentence = 400;

void draw_bar(const BarChart& chart, const BarChart::Bar& bar) {
  const Box line = next_box(em());
  const std::string total =
      figure_text(chart.key, bar.total()) + (bar.limit && !bar.remark.empty() ? " " + bar.remark : "");
  write_in({line.left, line.top, line.right - width_of(total) - em(0.5F), line.bottom}, printable(bar.label));
  write_in({line.right - width_of(total), line.top, line.right, line.bottom}, total, faint_ink);
  const Box box = next_box(em(0.7F));
  const auto x = [&, scale = chart.scale()](double value) {
    return box.left + static_cast<float>(value / scale) * (box.width() - 2);
  };
  Details details;
  double sum = 0;
  for (std::size_t part = 0; part < bar.values.size(); ++part) {
    fill({x(sum), box.top - 2, x(sum + bar.values[part]), box.bottom}, colour_of(chart.parts[part], part));
    if (bar.values[part] > 0) details.emplace_back(chart.parts[part], figure_text(chart.key, bar.values[part]));
    sum += bar.values[part];
  }
  if (bar.limit) fill({x(*bar.limit), box.top - 3, x(*bar.limit) + 2, box.bottom + 1}, ink);
  if (ImGui::IsItemHovered()) details_tooltip(details);
}

void draw_chart(const BarChart& chart) {
  constexpr std::size_t most_bars = 8;
  ImGui::Separator();
  plain_text(chart.title, accent);
  // A long list shows an even sample of its bars.
  const std::size_t count = std::min(most_bars, chart.bars.size());
  for (std::size_t bar = 0; bar < count; ++bar)
    draw_bar(chart, chart.bars[bar * (chart.bars.size() - 1) / std::max<std::size_t>(1, count - 1)]);
  bool is_first = true;
  for (std::size_t part = 0; part < chart.parts.size() && chart.parts.size() > 1; ++part) {
    if (!chart.uses(part)) continue;
    if (!is_first) continue_line(width_of(chart.parts[part]) + em(1.4F));
    is_first = false;
    swatch(chart.parts[part], colour_of(chart.parts[part], part));
  }
}

void draw_difference_table(const char* heading, const std::vector<Difference>& differences, std::size_t second) {
  const float column_width = std::min(em(4.4F), ImGui::GetContentRegionAvail().x / 5.5F);
  if (differences.empty() || !ImGui::BeginTable(heading, 4, ImGuiTableFlags_RowBg)) return;
  ImGui::TableSetupColumn("label", ImGuiTableColumnFlags_WidthStretch);
  for (const char* column : {"first", "second", "change"})
    ImGui::TableSetupColumn(column, ImGuiTableColumnFlags_WidthFixed, column_width);
  const auto row = [](const std::vector<std::string>& cells, Colour colour) {
    for (const std::string& cell : cells) {
      ImGui::TableNextColumn();
      plain_text(cell, colour);
    }
  };
  row({heading, letter_of(0), letter_of(second), "change"}, accent);
  for (const Difference& one : differences)
    row({one.label, figure_text(one.key, one.first), figure_text(one.key, one.second), one.change()},
        one.key == "fits" ? alarm : ink);
  ImGui::EndTable();
}

}  // namespace

void draw_summary(const Run& run) {
  if (const auto& digest = run.digest) {
    wrapped_text(printable(digest->name.empty() ? run.title : digest->name, longest_sentence));
    wrapped_text(digest->kind, faint_ink);
    if (!digest->misfit.empty()) wrapped_text("DOES NOT FIT: " + printable(digest->misfit, longest_sentence), alarm);
    Details figures;
    for (const auto& [label, key, value, remark, is_usual] : digest->figures) {
      if (!is_usual) figures.emplace_back(label, figure_text(key, value) + (remark.empty() ? "" : " (" + remark + ")"));
    }
    details_table(figures, 0);
    if (!digest->bottleneck.empty())
      wrapped_text("Bottleneck: " + printable(digest->bottleneck, longest_sentence), accent);
    constexpr std::size_t most_warnings = 4;
    for (const std::string& warning :
         std::span(digest->warnings).first(std::min(most_warnings, digest->warnings.size())))
      wrapped_text(printable(warning, longest_sentence), alarm);
    for (const BarChart& chart : digest->charts) draw_chart(chart);
    for (const std::string& sentence : digest->assumed)
      wrapped_text("Assumed: " + printable(sentence, longest_sentence), faint_ink);
  } else {
    wrapped_text("There is no result.json beside this timeline.", faint_ink);
  }
  if (const std::string omissions = run.timeline.omissions(); !omissions.empty()) wrapped_text(omissions, alarm);
}

void draw_differences(const Scene& scene, std::size_t second) {
  const Run& one = scene.panes.front().run;
  const Run& other = scene.panes[second].run;
  draw_difference_table("Result", figure_differences(one, other), second);
  const auto does_not_fit = [](const Run& run) { return run.digest && !run.digest->misfit.empty(); };
  if (does_not_fit(one) || does_not_fit(other)) return;
  draw_difference_table("Mean GPU shown", kind_differences(one.timeline, other.timeline), second);
  if (one.timeline.abridged || other.timeline.abridged)
    wrapped_text("These times lack the part that a timeline leaves out.", alarm);
}

}  // namespace gputwin::viz
