# What the viewer decides needs no window, and is tested without one. ui/ draws it.
find_package(Threads REQUIRED)
gputwin_layer(viewer EXCEPT "^ui/" gputwin_viz Threads::Threads)

pkg_check_modules(Window QUIET IMPORTED_TARGET imgui glfw3 gl egl fontconfig stb)
if(NOT Window_FOUND)
  message(STATUS "No viewer: it needs Dear ImGui, GLFW, OpenGL, EGL, Fontconfig and stb")
  return()
endif()
find_path(IMGUI_BACKENDS_DIR imgui_impl_glfw.h HINTS ${Window_INCLUDE_DIRS} PATH_SUFFIXES backends imgui/backends REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS ui/*.cpp)
add_executable(gputwin-view ${sources})
gputwin_unity(gputwin-view)
target_include_directories(gputwin-view SYSTEM PRIVATE ${IMGUI_BACKENDS_DIR})
target_link_libraries(gputwin-view PRIVATE gputwin_viewer PkgConfig::Window fmt::fmt CLI11::CLI11)
