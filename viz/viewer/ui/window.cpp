#include "viz/viewer/ui/window.hpp"

#include <GL/gl.h>
#include <GLFW/glfw3.h>
#include <fontconfig/fontconfig.h>
#include <imgui.h>
#include <imgui_impl_glfw.h>
#include <imgui_impl_opengl3.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <memory>
#include <set>
#include <string>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "viz/viewer/ui/widgets.hpp"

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

/// Dear ImGui 1.86 sees only whether a key is down at each frame, and its names for keys changed later. So key events
/// wait here, a key's release for the frame after its press, and our own shortcuts go by GLFW's names.
class Keyboard {
 public:
  explicit Keyboard(GLFWwindow* window) : window_(window) {
    glfwSetWindowUserPointer(window, this);
    glfwSetKeyCallback(window, [](GLFWwindow* from, int key, int code, int action, int modifiers) {
      of(from).events_.push_back({key, code, action, modifiers});
    });
    glfwSetCharCallback(window,
                        [](GLFWwindow* from, unsigned letter) { of(from).events_.push_back({.letter = letter}); });
  }

  [[nodiscard]] bool has_more() const { return !events_.empty(); }

  /// A letter may be a shortcut that opens a text field, so those after it wait for a later frame.
  std::vector<Key> deliver() {
    std::vector<Key> keys;
    const bool typing = ImGui::GetIO().WantTextInput;
    for (std::set<int> moved; !events_.empty(); events_.pop_front()) {
      const Event& event = events_.front();
      if (!typing && !keys.empty()) break;
      if (event.letter != 0) {
        ImGui_ImplGlfw_CharCallback(window_, event.letter);
        keys.push_back(event.letter);
        continue;
      }
      if (event.action != GLFW_REPEAT) {
        if (moved.contains(event.key)) break;
        moved.insert(event.key);
      }
      ImGui_ImplGlfw_KeyCallback(window_, event.key, event.code, event.action, event.modifiers);
      const auto* named = std::ranges::find(named_keys, event.key, &std::pair<int, Key>::first);
      if (named != named_keys.end() && event.action != GLFW_RELEASE) keys.push_back(named->second);
    }
    return keys;
  }

 private:
  struct Event {
    int key = 0;
    int code = 0;
    int action = 0;
    int modifiers = 0;
    unsigned letter = 0;
  };

  static constexpr auto named_keys = std::to_array<std::pair<int, Key>>({{GLFW_KEY_LEFT, key::left},
                                                                         {GLFW_KEY_RIGHT, key::right},
                                                                         {GLFW_KEY_UP, key::up},
                                                                         {GLFW_KEY_DOWN, key::down},
                                                                         {GLFW_KEY_PAGE_UP, key::page_up},
                                                                         {GLFW_KEY_PAGE_DOWN, key::page_down},
                                                                         {GLFW_KEY_HOME, key::home},
                                                                         {GLFW_KEY_ESCAPE, key::escape},
                                                                         {GLFW_KEY_F1, key::help}});

  static Keyboard& of(GLFWwindow* window) { return *static_cast<Keyboard*>(glfwGetWindowUserPointer(window)); }

  GLFWwindow* window_;
  std::deque<Event> events_;
};

using Window = std::unique_ptr<GLFWwindow, decltype(&glfwDestroyWindow)>;

Window open_window(const std::string& title, const Appearance& appearance, float scale) {
  int width = static_cast<int>(static_cast<float>(appearance.width) * scale);
  int height = static_cast<int>(static_cast<float>(appearance.height) * scale);
  if (GLFWmonitor* monitor = glfwGetPrimaryMonitor()) {
    width = std::min(width, glfwGetVideoMode(monitor)->width);
    height = std::min(height, glfwGetVideoMode(monitor)->height);
  }
  glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 3);
  Window window(glfwCreateWindow(width, height, title.c_str(), nullptr, nullptr), glfwDestroyWindow);
  if (!window)
    throw MissingComponent(
        "this display has no OpenGL 3; install Mesa (libgl1-mesa-dri), or open the report.html that --out writes");
  glfwSetWindowSizeLimits(window.get(), std::min(width, 640), std::min(height, 400), GLFW_DONT_CARE, GLFW_DONT_CARE);
  glfwMakeContextCurrent(window.get());
  glfwSwapInterval(1);
  return window;
}

/// A running simulation and a blinking cursor change the picture without any event.
void await_event(const Screen& screen) {
  if (screen.what_if.running() || ImGui::GetIO().WantTextInput) {
    glfwWaitEventsTimeout(0.1);
  } else {
    glfwWaitEvents();
  }
}

float display_scale() {
  float scale = 1;
  if (GLFWmonitor* monitor = glfwGetPrimaryMonitor()) glfwGetMonitorContentScale(monitor, &scale, nullptr);
  return std::max(1.0F, scale);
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

bool open_display() { return glfwInit() == GLFW_TRUE; }

void show_window(Screen& screen, const Appearance& appearance, const std::optional<std::filesystem::path>& state_file) {
  const float scale = appearance.scale.value_or(display_scale());
  const Window window = open_window("gputwin: " + screen.scene.panes.front().run.title, appearance, scale);
  const Context context(scale);
  Keyboard keyboard(window.get());
  ImGui_ImplGlfw_InitForOpenGL(window.get(), false);
  glfwSetMouseButtonCallback(window.get(), ImGui_ImplGlfw_MouseButtonCallback);
  glfwSetScrollCallback(window.get(), ImGui_ImplGlfw_ScrollCallback);
  glfwSetCursorEnterCallback(window.get(), ImGui_ImplGlfw_CursorEnterCallback);
  glfwSetWindowFocusCallback(window.get(), ImGui_ImplGlfw_WindowFocusCallback);
#if IMGUI_VERSION_NUM >= 18700
  glfwSetCursorPosCallback(window.get(), ImGui_ImplGlfw_CursorPosCallback);
#endif
  ImGui_ImplOpenGL3_Init(shader_version);
  // An event takes a few frames to have all its effects. After those the window sleeps.
  constexpr int settling_frames = 4;
  std::string state;
  for (int unsettled = settling_frames; glfwWindowShouldClose(window.get()) == 0 && !screen.quits; --unsettled) {
    if (unsettled > 0) {
      glfwPollEvents();
    } else {
      await_event(screen);
      unsettled = settling_frames;
    }
    if (keyboard.has_more() || ImGui::IsAnyMouseDown()) unsettled = settling_frames;
    const std::vector<Key> keys = screen.frames_until_focus > 0 ? std::vector<Key>() : keyboard.deliver();
    ImGui_ImplOpenGL3_NewFrame();
    ImGui_ImplGlfw_NewFrame();
    build_frame(screen, keys);
    if (ImGui::IsAnyMouseDown() || ImGui::GetIO().MouseDelta.x != 0 || ImGui::GetIO().MouseDelta.y != 0)
      unsettled = settling_frames;
    int width = 0;
    int height = 0;
    glfwGetFramebufferSize(window.get(), &width, &height);
    paint_frame(width, height);
    glfwSwapBuffers(window.get());
    if (!state_file) continue;
    std::string now = state_of(screen).indented();
    if (now != state) write_file(*state_file, now);
    state = std::move(now);
  }
  ImGui_ImplOpenGL3_Shutdown();
  ImGui_ImplGlfw_Shutdown();
}

}  // namespace gputwin::viz
