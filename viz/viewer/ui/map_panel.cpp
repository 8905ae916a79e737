#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "viz/viewer/gpu_levels.hpp"
#include "viz/viewer/ui/screen.hpp"

namespace gputwin::viz {
namespace {

struct Cell {
  const LoadedGpu* gpu = nullptr;
  std::optional<double> value;
};

/// Values from `least` to `most` run from the lightest colour to the darkest.
struct Shades {
  double least = 0;
  double most = 1;
  Colour darkest = accent;

  [[nodiscard]] Colour of(double value) const { return heat((value - least) / (most - least), darkest); }
};

std::string level_text(const Screen& screen, double value) {
  return screen.maps_slowdown ? fmt::format("{:.2f} x", value) : percent_text(value);
}

void draw_scale(const Screen& screen, const Shades& shades) {
  plain_text(level_text(screen, shades.least), faint_ink);
  ImGui::SameLine();
  const Box box = next_box(em(), em(6));
  const ImU32 light = paint(shades.of(shades.least));
  const ImU32 dark = paint(shades.darkest);
  ImGui::GetWindowDrawList()->AddRectFilledMultiColor(box.least(), box.most(), light, dark, dark, light);
  ImGui::SameLine();
  plain_text(fmt::format("{}   at {}", level_text(screen, shades.most), to_text(screen.scene.cursor)), faint_ink);
}

void draw_node(Screen& screen, std::span<const Cell> cells, const Shades& shades, float name_width) {
  const bool is_named = name_width > 0;
  const LoadedTimeline& timeline = screen.scene.panes[screen.active_pane].run.timeline;
  const float side = em(is_named ? 1 : 0.55F);

  const auto per_line = static_cast<std::size_t>(std::max(1.0F, (ImGui::GetWindowWidth() - em(2) - name_width) / side));
  const std::size_t lines = (cells.size() + per_line - 1) / per_line;
  const float width = name_width + side * (0.5F + static_cast<float>(std::min(per_line, cells.size())));
  continue_line(width);
  const Box box = next_box(side * static_cast<float>(lines), width);
  if (!ImGui::IsItemVisible()) return;
  if (is_named) write_in({box.left, box.top, box.left + name_width - 2, box.top + side}, cells.front().gpu->node);
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const auto& [gpu, value] = cells[index];
    const std::size_t line = index / per_line;
    const ImVec2 corner(box.left + name_width + side * static_cast<float>(index % per_line),
                        box.top + side * static_cast<float>(line));
    const Box cell{corner.x, corner.y, corner.x + side - 1, corner.y + side - 1};
    fill(cell, rule_colour);
    fill({cell.left + 1, cell.top + 1, cell.right - 1, cell.bottom - 1}, value ? shades.of(*value) : white);
    if (!ImGui::IsItemHovered() || !cell.holds(ImGui::GetMousePos())) continue;
    Details details = details_of(timeline, *gpu);
    details.emplace_back("at the cursor", value ? level_text(screen, *value) : "unknown");
    details_tooltip(details);
    Pane& pane = screen.scene.panes[screen.active_pane];
    if (ImGui::IsItemClicked() && !gpu->work.empty()) pane.wanted_row = pane.rows.position_of_lane(gpu->work.front());
  }
}

}  // namespace

void draw_cluster_map(Screen& screen) {
  if (ImGui::RadioButton("Utilisation", !screen.maps_slowdown)) screen.maps_slowdown = false;
  ImGui::SameLine();
  if (ImGui::RadioButton("Slowdown", screen.maps_slowdown)) screen.maps_slowdown = true;
  const Scene& scene = screen.scene;
  const LoadedTimeline& timeline = scene.panes[screen.active_pane].run.timeline;
  const Seconds reach = scene.viewport.shown().length() / 200;
  Shades shades = screen.maps_slowdown ? Shades{1, 1.1, alarm} : Shades{};
  std::vector<Cell> cells;
  for (const LoadedGpu& gpu : timeline.gpus) {
    cells.push_back({&gpu, screen.maps_slowdown
                               ? slowdown_of(timeline, gpu, scene.cursor)
                               : utilisation_of(timeline, gpu, {scene.cursor - reach, scene.cursor + reach})});
    shades.most = std::max(shades.most, cells.back().value.value_or(0));
  }
  draw_scale(screen, shades);
  // The nodes follow this on their own line.
  next_box(0);

  constexpr std::size_t few_gpus = 128;
  float name_width = 0;
  for (const Cell& cell : std::span(cells).first(cells.size() <= few_gpus ? cells.size() : 0))
    name_width = std::max(name_width, std::min(em(10), width_of(cell.gpu->node) + em(0.4F)));
  for (auto first = cells.begin(); first != cells.end();) {
    const auto end =
        std::find_if(first, cells.end(), [&](const Cell& cell) { return cell.gpu->node != first->gpu->node; });
    draw_node(screen, {first, end}, shades, name_width);
    first = end;
  }
}

}  // namespace gputwin::viz
