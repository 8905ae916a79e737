#include <ctime>

#include "base/statistics.hpp"
#include "viz/viewer/ui/context.hpp"
#include "viz/viewer/ui/offscreen.hpp"

namespace gputwin::viz {
namespace {

Seconds cpu_time() { return Seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC); }

/// Each frame is of another time and other rows, so that none finds its spans in a cache.
Json time_zoom(Screen& screen, double zoom) {
  constexpr int frames = 30;
  Scene& scene = screen.scene;
  std::vector<double> times;
  for (int frame = 0; frame < frames; ++frame) {
    const double part = static_cast<double>(frame) / frames;
    const Period whole = scene.viewport.whole();
    scene.viewport.show({whole.at(part), whole.at(part) + whole.length() / zoom});
    for (Pane& pane : scene.panes) pane.scroll = part * static_cast<double>(pane.rows.visible().size());
    const Seconds start = cpu_time();
    build_frame(screen);
    times.push_back((cpu_time() - start).value());
  }
  return Json::object({{"zoom", zoom}, {"median_s", median(times)}, {"longest_s", std::ranges::max(times)}});
}

}  // namespace

Json time_frames(Screen& screen, const Appearance& appearance) {
  Json json = Json::object({{"load_s", cpu_time().value()}});
  const float scale = appearance.scale.value_or(1);
  const Context context(scale);
  ImGuiIO& io = ImGui::GetIO();
  io.DisplaySize = {static_cast<float>(appearance.width) * scale, static_cast<float>(appearance.height) * scale};
  io.BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset;
  io.Fonts->Build();
  for (const bool nodes_open : {true, false}) {
    for (Pane& pane : screen.scene.panes) {
      pane.rows.set_open(Row::Type::gpu, true);
      pane.rows.set_open(Row::Type::node, nodes_open);
    }
    // The first frames make ImGui's buffers grow.
    time_zoom(screen, 1);
    Json zooms = Json::array();
    for (const double zoom : {1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 256.0, 1e3, 1e4, 1e6})
      zooms.push(time_zoom(screen, zoom));
    json.set(nodes_open ? "lanes" : "folded_nodes", zooms);
  }
  return json;
}

}  // namespace gputwin::viz
