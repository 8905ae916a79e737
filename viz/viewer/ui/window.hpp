#pragma once

#include <filesystem>
#include <optional>

#include "viz/viewer/ui/screen.hpp"

namespace gputwin::viz {

struct Appearance {
  /// Before scaling.
  int width = 1600;
  int height = 900;
  /// By default the display's.
  std::optional<float> scale;
};

/// Connects to the display. False if there is none.
bool open_display();
/// Until the user closes it. Throws MissingComponent without OpenGL. `state_file` follows what the window shows.
void show_window(Screen& screen, const Appearance& appearance, const std::optional<std::filesystem::path>& state_file);

}  // namespace gputwin::viz
