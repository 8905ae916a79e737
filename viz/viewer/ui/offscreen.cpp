#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <imgui_impl_opengl3.h>
#include <stb_image_write.h>

#include <array>
#include <ctime>
#include <iostream>
#include <memory>

#include "base/error.hpp"
#include "base/statistics.hpp"
#include "viz/viewer/ui/screen.hpp"
#include "viz/viewer/ui/window.hpp"

namespace gputwin::viz {
namespace {

using Display = std::unique_ptr<void, decltype(&eglTerminate)>;

void require(bool succeeded) {
  if (succeeded) return;
  throw MissingComponent(
      "a screenshot needs EGL with OpenGL; install Mesa (libegl-mesa0 and libgl1-mesa-dri), or open the report.html "
      "that --out writes");
}

/// Makes an OpenGL context current, which draws into memory.
Display open_surface(int width, int height) {
  Display display(eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr), eglTerminate);
  require(display && eglInitialize(display.get(), nullptr, nullptr) != 0 && eglBindAPI(EGL_OPENGL_API) != 0);
  constexpr auto wanted =
      std::to_array<EGLint>({EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_RED_SIZE, 8,
                             EGL_GREEN_SIZE, 8, EGL_BLUE_SIZE, 8, EGL_ALPHA_SIZE, 8, EGL_NONE});
  EGLConfig config = nullptr;
  EGLint found = 0;
  require(eglChooseConfig(display.get(), wanted.data(), &config, 1, &found) != 0 && found > 0);
  const auto size = std::to_array<EGLint>({EGL_WIDTH, width, EGL_HEIGHT, height, EGL_NONE});
  EGLSurface surface = eglCreatePbufferSurface(display.get(), config, size.data());
  EGLContext context = eglCreateContext(display.get(), config, nullptr, nullptr);
  require(surface != nullptr && context != nullptr && eglMakeCurrent(display.get(), surface, surface, context) != 0);
  return display;
}

std::string read_png(int width, int height) {
  constexpr int channels = 3;
  std::vector<unsigned char> pixels(std::size_t{channels} * width * height);
  glPixelStorei(GL_PACK_ALIGNMENT, 1);
  glReadPixels(0, 0, width, height, GL_RGB, GL_UNSIGNED_BYTE, pixels.data());
  std::string png;
  stbi_flip_vertically_on_write(1);
  stbi_write_png_to_func([](void* text, void* bytes,
                            int count) { static_cast<std::string*>(text)->append(static_cast<char*>(bytes), count); },
                         &png, width, height, channels, pixels.data(), width * channels);
  return png;
}

Seconds cpu_time() { return Seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC); }

/// Each frame is of another time and other rows, so that none finds its spans in a cache.
Json time_zoom(Screen& screen, double zoom) {
  constexpr int frames = 30;
  Scene& scene = screen.scene;
  std::vector<double> times;
  for (int frame = 0; frame < frames; ++frame) {
    const double part = static_cast<double>(frame) / frames;
    const Period whole = scene.viewport.whole();
    scene.viewport.show({whole.at(part), whole.at(part) + whole.length() / zoom});
    for (Pane& pane : scene.panes) pane.scroll = part * static_cast<double>(pane.rows.visible().size());
    const Seconds start = cpu_time();
    build_frame(screen);
    times.push_back((cpu_time() - start).value());
  }
  return Json::object({{"zoom", zoom}, {"median_s", median(times)}, {"longest_s", std::ranges::max(times)}});
}

}  // namespace

Json take_screenshot(Screen& screen, const Appearance& appearance, const SingleOutput& file) {
  const float scale = appearance.scale.value_or(1);
  const auto width = static_cast<int>(static_cast<float>(appearance.width) * scale);
  const auto height = static_cast<int>(static_cast<float>(appearance.height) * scale);
  const Display display = open_surface(width, height);
  const Context context(scale);
  require(ImGui_ImplOpenGL3_Init(shader_version));
  ImGui::GetIO().DisplaySize = {static_cast<float>(width), static_cast<float>(height)};
  // Tables and scrollbars find their sizes from the frames before.
  for (int frame = 0; frame < 4; ++frame) {
    ImGui_ImplOpenGL3_NewFrame();
    build_frame(screen);
  }
  paint_frame(width, height);
  const std::string png = read_png(width, height);
  ImGui_ImplOpenGL3_Shutdown();
  file.write(png, std::cerr);
  return state_of(screen);
}

Json time_frames(Screen& screen, const Appearance& appearance) {
  Json json = Json::object({{"load_s", cpu_time().value()}});
  const float scale = appearance.scale.value_or(1);
  const Context context(scale);
  ImGuiIO& io = ImGui::GetIO();
  io.DisplaySize = {static_cast<float>(appearance.width) * scale, static_cast<float>(appearance.height) * scale};
  io.BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset;
  io.Fonts->Build();
  for (const bool nodes_open : {true, false}) {
    for (Pane& pane : screen.scene.panes) {
      pane.rows.set_open(Row::Type::gpu, true);
      pane.rows.set_open(Row::Type::node, nodes_open);
    }
    // The first frames make ImGui's buffers grow.
    time_zoom(screen, 1);
    Json zooms = Json::array();
    for (const double zoom : {1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 256.0, 1e3, 1e4, 1e6})
      zooms.push(time_zoom(screen, zoom));
    json.set(nodes_open ? "lanes" : "folded_nodes", zooms);
  }
  return json;
}

}  // namespace gputwin::viz
