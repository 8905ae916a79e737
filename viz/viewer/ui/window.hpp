#pragma once

#include <filesystem>
#include <optional>

#include "viz/viewer/ui/screen.hpp"

namespace gputwin::viz {

struct Appearance {
  /// The size is in pixels before scaling.
  int width = 1600;
  int height = 900;
  /// The default is the display's own scale.
  std::optional<float> scale;
};

/// Connects to the display, and gives false if there is none.
bool open_display();
/// Shows the window until the user closes it. Throws MissingComponent without OpenGL. `state_file` follows what the
/// window shows.
void show_window(Screen& screen, const Appearance& appearance, const std::optional<std::filesystem::path>& state_file);

}  // namespace gputwin::viz
