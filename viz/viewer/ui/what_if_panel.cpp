#include "viz/viewer/ui/screen.hpp"

namespace gputwin::viz {
namespace {

/// Returns true when the knob's new value is complete.
bool draw_knob(Knob& knob) {
  const Box label = next_box(ImGui::GetFrameHeight(), em(9));
  write_in(label, knob.label, knob.value == knob.original ? faint_ink : alarm);
  ImGui::SameLine();
  ImGui::SetNextItemWidth(-1);
  if (knob.choices.empty()) return text_field("##value", "default", knob.value);
  if (!ImGui::BeginCombo("##choice", knob.value.c_str(), ImGuiComboFlags_HeightLarge)) return false;
  bool chosen = false;
  for (const std::string& choice : knob.choices) {
    if (!ImGui::Selectable(choice.c_str(), choice == knob.value)) continue;
    knob.value = choice;
    chosen = true;
  }
  ImGui::EndCombo();
  return chosen;
}

}  // namespace

void draw_what_if(Screen& screen) {
  WhatIf& what_if = screen.what_if;
  const bool takes_focus = screen.focus == Screen::Focus::what_if;
  if (takes_focus) screen.focus = Screen::Focus::nothing;
  if (!what_if.possible()) {
    wrapped_text("Open a scenario, or a run's folder, to simulate it with changes.", faint_ink);
    return;
  }
  bool starts = ImGui::Button("Simulate");
  if (takes_focus) ImGui::SetScrollHereY(0.1F);
  ImGui::SameLine();
  if (ImGui::Button("Reset")) {
    for (Knob& knob : what_if.knobs) knob.value = knob.original;
    what_if.extra.clear();
  }
  ImGui::SameLine();
  plain_text(what_if.running() ? "Simulating..." : "The new run appears below the first.",
             what_if.running() ? accent : faint_ink);
  if (!what_if.error().empty()) wrapped_text(what_if.error(), alarm);
  if (takes_focus) ImGui::SetKeyboardFocusHere();
  ImGui::SetNextItemWidth(-1);
  starts |= text_field("##extra", "any KEY=VALUE (press i)", what_if.extra);
  for (Knob& knob : what_if.knobs) {
    ImGui::PushID(&knob);
    starts |= draw_knob(knob);
    ImGui::PopID();
  }
  if (starts) what_if.start();
}

}  // namespace gputwin::viz
