#pragma once

#include <filesystem>
#include <optional>

#include "base/io/json.hpp"
#include "base/pinned.hpp"
#include "formats/output/single_output.hpp"
#include "viz/viewer/ui/screen.hpp"

namespace gputwin::viz {

/// Keeps Dear ImGui's state, with our style and font, for as long as this lasts.
class Context : Pinned {
 public:
  /// `scale` is 1 on an ordinary display, and 2 where pixels are half as large.
  explicit Context(float scale);
  ~Context();
};

/// Paints the frame that ImGui::Render ended, through the OpenGL back end.
void paint_frame(int width, int height);

inline constexpr const char* shader_version = "#version 130";

struct Appearance {
  /// The size is in pixels before scaling.
  int width = 1600;
  int height = 900;
  std::optional<float> scale;
};

/// Connects to the display, and gives false if there is none.
bool open_display();
/// Shows the window until the user closes it. Throws MissingComponent without OpenGL. `state_file` follows what the
/// window shows.
void show_window(Screen& screen, const Appearance& appearance, const std::optional<std::filesystem::path>& state_file);

// Neither of these needs a display.

/// Writes one frame as a PNG, and returns its state. Throws MissingComponent without EGL.
Json take_screenshot(Screen& screen, const Appearance& appearance, const SingleOutput& file);

/// Measures the CPU time that building a frame takes, at zooms from the whole run down to single spans. Painting is
/// left out.
Json time_frames(Screen& screen, const Appearance& appearance);

}  // namespace gputwin::viz
