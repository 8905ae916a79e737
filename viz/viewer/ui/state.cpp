#include "viz/viewer/ui/state.hpp"

namespace gputwin::viz {
namespace {

Json write_period(Period period) {
  return Json::object({{"from_s", period.from.value()}, {"to_s", period.to.value()}});
}

Json write_pane(const Pane& pane, const PaneLayout& layout) {
  Json rows = Json::array();
  for (auto at = static_cast<std::size_t>(pane.scroll); at < pane.rows.visible().size(); ++at) {
    const double y = layout.plot.top + (static_cast<double>(at) + 0.5 - pane.scroll) * layout.row_height;
    if (y > layout.plot.bottom) break;
    rows.push(Json::object({{"label", pane.rows[pane.rows.visible()[at]].label}, {"y", y}}));
  }
  return Json::object({{"title", pane.run.title},
                       {"spans", static_cast<std::int64_t>(pane.run.timeline.span_count())},
                       {"period", write_period(pane.run.timeline.period)},
                       {"left", double{layout.plot.left}},
                       {"right", double{layout.plot.right}},
                       {"rows", rows}});
}

Json write_selection(const Scene& scene) {
  if (!scene.selection) return {};
  Json json = Json::object();
  for (const auto& [label, value] : details_of(scene.panes[scene.selection->pane].run.timeline, scene.selection->place))
    json.set(label, value);
  return json;
}

}  // namespace

Json state_of(const Screen& screen) {
  const Scene& scene = screen.scene;
  Json runs = Json::array();
  for (std::size_t pane = 0; pane < screen.layouts.size(); ++pane)
    runs.push(write_pane(scene.panes[pane], screen.layouts[pane]));
  return Json::object({{"shown", write_period(scene.viewport.shown())},
                       {"cursor_s", scene.cursor.value()},
                       {"measured", scene.measured ? write_period(*scene.measured) : Json()},
                       {"selection", write_selection(scene)},
                       {"search", scene.query()},
                       {"matches", static_cast<std::int64_t>(scene.match_count())},
                       {"typing", ImGui::GetIO().WantTextInput},
                       {"dragging", ImGui::IsAnyMouseDown()},
                       {"help", screen.shows_help},
                       {"simulating", screen.what_if.running()},
                       {"error", screen.what_if.error()},
                       {"runs", runs}});
}

}  // namespace gputwin::viz
