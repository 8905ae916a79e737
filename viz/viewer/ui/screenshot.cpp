#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <imgui_impl_opengl3.h>
#include <stb_image_write.h>

#include <array>
#include <iostream>
#include <memory>

#include "base/error.hpp"
#include "viz/viewer/ui/context.hpp"
#include "viz/viewer/ui/offscreen.hpp"
#include "viz/viewer/ui/state.hpp"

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

}  // namespace gputwin::viz
