#pragma once

#include <imgui.h>

#include <string>
#include <string_view>

#include "viz/palette.hpp"
#include "viz/timeline/details.hpp"

namespace gputwin::viz {

// Text from a user's files reaches Dear ImGui only through these, never as a format or a widget's label.

struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  [[nodiscard]] float width() const { return right - left; }
  [[nodiscard]] float height() const { return bottom - top; }
  [[nodiscard]] ImVec2 least() const { return {left, top}; }
  [[nodiscard]] ImVec2 most() const { return {right, bottom}; }
  [[nodiscard]] bool holds(ImVec2 point) const {
    return point.x >= left && point.x < right && point.y >= top && point.y < bottom;
  }
};

/// Every size is a multiple of the font's, so that all scale together.
inline float em(float count = 1) { return ImGui::GetFontSize() * count; }

inline ImU32 paint(Colour colour, unsigned opacity = 255) {
  return IM_COL32((colour >> 16U) & 0xFFU, (colour >> 8U) & 0xFFU, colour & 0xFFU, opacity);
}

void fill(const Box& box, Colour colour, unsigned opacity = 255);
/// Writes one line, centred in the box's height and cut at its sides.
void write_in(const Box& box, std::string_view text, Colour colour = ink);
float width_of(std::string_view text);
/// Takes the next place in the layout, as wide as the window allows by default.
Box next_box(float height, float width = 0);
/// Keeps the next item on this line if that has room for it.
void continue_line(float width);

void plain_text(std::string_view text, Colour colour = ink);
void wrapped_text(std::string_view text, Colour colour = ink);
/// Draws an entry of a legend, and returns whether it was clicked.
bool swatch(std::string_view name, Colour colour);
void details_table(const Details& details, float width);
void details_tooltip(const Details& details);
/// Returns whether Enter was pressed.
bool text_field(const char* id, const char* hint, std::string& text);

}  // namespace gputwin::viz
