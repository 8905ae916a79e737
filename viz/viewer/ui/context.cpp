#include <GL/gl.h>
#include <fontconfig/fontconfig.h>
#include <imgui.h>
#include <imgui_impl_opengl3.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <memory>
#include <string>

#include "viz/viewer/ui/widgets.hpp"
#include "viz/viewer/ui/window.hpp"

namespace gputwin::viz {
namespace {

/// Gives "" if the system has no font that Dear ImGui can read.
std::string system_font() {
  using Pattern = std::unique_ptr<FcPattern, decltype(&FcPatternDestroy)>;
  const Pattern wanted(FcNameParse(reinterpret_cast<const FcChar8*>("DejaVu Sans,sans-serif:fontformat=TrueType")),
                       FcPatternDestroy);
  FcConfigSubstitute(nullptr, wanted.get(), FcMatchPattern);
  FcDefaultSubstitute(wanted.get());
  FcResult result = FcResultNoMatch;
  const Pattern found(FcFontMatch(nullptr, wanted.get(), &result), FcPatternDestroy);
  FcChar8* file = nullptr;
  if (!found || FcPatternGetString(found.get(), FC_FILE, 0, &file) != FcResultMatch) return "";
  const std::string path = reinterpret_cast<const char*>(file);
  return path.ends_with(".ttf") && access(path.c_str(), R_OK) == 0 ? path : "";
}

void load_font(float scale) {
  // The ranges are Latin, Greek, Cyrillic and punctuation.
  static constexpr auto letters = std::to_array<ImWchar>({0x20, 0x24F, 0x370, 0x4FF, 0x2010, 0x2027, 0});
  ImFontAtlas& fonts = *ImGui::GetIO().Fonts;
  ImFontConfig settings;
  settings.SizePixels = std::round(15 * scale);
  settings.RasterizerMultiply = 1.15F;
  if (const std::string file = system_font(); !file.empty()) {
    fonts.AddFontFromFileTTF(file.c_str(), settings.SizePixels, &settings, letters.data());
  } else {
    fonts.AddFontDefault(&settings);
  }
}

void set_style(float scale) {
  ImGui::StyleColorsLight();
  ImGuiStyle& style = ImGui::GetStyle();
  style.FrameRounding = 3;
  style.FrameBorderSize = 1;
  style.WindowBorderSize = 0;
  style.CellPadding.y = 1;
  style.ScaleAllSizes(scale);
  const auto set = [&](ImGuiCol part, Colour colour) {
    style.Colors[part] = ImGui::ColorConvertU32ToFloat4(paint(colour));
  };
  set(ImGuiCol_Text, ink);
  set(ImGuiCol_WindowBg, white);
  set(ImGuiCol_PopupBg, 0xFCFCFD);
  set(ImGuiCol_Border, 0xB8C0C9);
  set(ImGuiCol_CheckMark, accent);
  set(ImGuiCol_Header, 0xE6ECF2);
  set(ImGuiCol_Button, 0xE6ECF2);
  set(ImGuiCol_ScrollbarBg, white);
}

}  // namespace

Context::Context(float scale) {
  ImGui::CreateContext();
  ImGui::GetIO().IniFilename = nullptr;
  set_style(scale);
  load_font(scale);
}

Context::~Context() { ImGui::DestroyContext(); }

void paint_frame(int width, int height) {
  glViewport(0, 0, width, height);
  glClearColor(1, 1, 1, 1);
  glClear(GL_COLOR_BUFFER_BIT);
  ImGui_ImplOpenGL3_RenderDrawData(ImGui::GetDrawData());
}

}  // namespace gputwin::viz
