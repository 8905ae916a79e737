#pragma once

#include "base/pinned.hpp"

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

}  // namespace gputwin::viz
