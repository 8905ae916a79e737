#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/io/json.hpp"
#include "viz/viewer/ui/widgets.hpp"
#include "viz/viewer/what_if.hpp"

namespace gputwin::viz {

inline constexpr Colour level_colour = 0x7C93AB;

struct Ruler {
  Period period;
  float left = 0;
  float width = 1;

  /// Far outside, a float would lose the part that is on screen, so it stops just past the sides.
  [[nodiscard]] float x(Seconds time) const {
    return left + static_cast<float>(std::clamp(period.part_at(time) * width, -4.0, width + 4.0));
  }
  [[nodiscard]] Seconds time(float at) const { return period.at((at - left) / width); }
  [[nodiscard]] Seconds length(float pixels) const { return period.length() * (pixels / width); }
};

struct PaneLayout {
  Box labels;
  Box plot;
  float row_height = 1;
};

struct Screen {
  enum class Focus : std::uint8_t { nothing, search, what_if };

  Scene scene;
  WhatIf what_if;
  bool shows_help = false;
  bool shows_side = true;
  bool maps_slowdown = false;
  bool quits = false;
  /// The next frame gives the keyboard to this text field.
  Focus focus = Focus::nothing;
  /// Dear ImGui takes a few frames to do that, in which keys must wait.
  int frames_until_focus = 0;
  /// The keys scroll this pane, and the side panel describes it.
  std::size_t active_pane = 0;
  std::optional<Seconds> measuring_from;
  std::vector<PaneLayout> layouts;
};

/// A key is a typed character, or one of these.
using Key = char32_t;
namespace key {
inline constexpr Key left = 0x110000;
inline constexpr Key right = left + 1;
inline constexpr Key up = left + 2;
inline constexpr Key down = left + 3;
inline constexpr Key page_up = left + 4;
inline constexpr Key page_down = left + 5;
inline constexpr Key home = left + 6;
inline constexpr Key escape = left + 7;
inline constexpr Key help = left + 8;
}  // namespace key

/// Does all from ImGui::NewFrame to ImGui::Render. `keys` are those pressed since the last frame.
void build_frame(Screen& screen, const std::vector<Key>& keys = {});

void apply_shortcut(Screen& screen, Key key);
void draw_help(Screen& screen);
/// Draws the rows of one pane that are on screen. Its cost follows their pixels, not their spans.
void paint_pane(const Scene& scene, std::size_t pane, const PaneLayout& layout);
/// Each fills the rest of the current window, or adds its section to it.
void draw_timeline(Screen& screen, float height);
void draw_summary(const Run& run);
void draw_differences(const Scene& scene, std::size_t second);
void draw_cluster_map(Screen& screen);
void draw_what_if(Screen& screen);

/// Gives "A", "B" and so on.
inline std::string letter_of(std::size_t pane) { return {static_cast<char>('A' + pane)}; }

/// Says what the latest frame showed and where, for scripts that drive the window.
Json state_of(const Screen& screen);

}  // namespace gputwin::viz
