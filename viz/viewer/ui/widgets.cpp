#include "viz/viewer/ui/widgets.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace gputwin::viz {

void fill(const Box& box, Colour colour, unsigned opacity) {
  ImGui::GetWindowDrawList()->AddRectFilled(box.least(), box.most(), paint(colour, opacity));
}

void write_in(const Box& box, std::string_view text, Colour colour) {
  if (text.empty()) return;
  const ImVec4 clip(box.left, box.top, box.right, box.bottom);
  ImGui::GetWindowDrawList()->AddText(nullptr, 0, {box.left, std::floor(box.top + (box.height() - em()) / 2)},
                                      paint(colour), text.data(), text.data() + text.size(), 0, &clip);
}

float width_of(std::string_view text) { return ImGui::CalcTextSize(text.data(), text.data() + text.size()).x; }

Box next_box(float height, float width) {
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  if (width == 0) width = ImGui::GetContentRegionAvail().x;
  ImGui::Dummy({width, height});
  return {corner.x, corner.y, corner.x + width, corner.y + height};
}

void continue_line(float width) {
  ImGui::SameLine();
  if (ImGui::GetContentRegionAvail().x < width) ImGui::NewLine();
}

void plain_text(std::string_view text, Colour colour) {
  ImGui::PushStyleColor(ImGuiCol_Text, paint(colour));
  ImGui::TextUnformatted(text.empty() ? "" : text.data(), text.empty() ? nullptr : text.data() + text.size());
  ImGui::PopStyleColor();
}

void wrapped_text(std::string_view text, Colour colour) {
  ImGui::PushTextWrapPos();
  plain_text(text, colour);
  ImGui::PopTextWrapPos();
}

bool swatch(std::string_view name, Colour colour) {
  const Box box = next_box(em(), em(1.4F) + width_of(name));
  fill({box.left, box.top + em(0.1F), box.left + em(0.8F), box.bottom - em(0.1F)}, colour);
  write_in({box.left + em(1.05F), box.top, box.right, box.bottom}, name);
  return ImGui::IsItemClicked();
}

void details_table(const Details& details, float width) {
  if (!ImGui::BeginTable("details", 2, ImGuiTableFlags_None, {width, 0})) return;
  ImGui::TableSetupColumn("label", ImGuiTableColumnFlags_WidthFixed, em(7.5F));
  for (const auto& [label, value] : details) {
    ImGui::TableNextColumn();
    wrapped_text(label, faint_ink);
    ImGui::TableNextColumn();
    wrapped_text(value);
  }
  ImGui::EndTable();
}

void details_tooltip(const Details& details) {
  float widest = 0;
  for (const auto& [label, value] : details) widest = std::max(widest, width_of(value));
  ImGui::BeginTooltip();
  details_table(details, em(9) + std::min(widest, em(24)));
  ImGui::EndTooltip();
}

bool text_field(const char* id, const char* hint, std::string& text) {
  std::array<char, 512> buffer{};
  text.copy(buffer.data(), buffer.size() - 1);
  const bool entered = ImGui::InputTextWithHint(
      id, hint, buffer.data(), buffer.size(), ImGuiInputTextFlags_EnterReturnsTrue | ImGuiInputTextFlags_AutoSelectAll);
  text = buffer.data();
  return entered;
}

}  // namespace gputwin::viz
