# gputwin-real starts and watches ranks and links no hardware library. A rank is one of the back ends' programs.
gputwin_layer(real EXCEPT "^(cpu|cuda)/" gputwin_viz fmt::fmt)
target_compile_definitions(gputwin_real PRIVATE GPUTWIN_VERSION="${PROJECT_VERSION}")

add_executable(gputwin-real main.cpp)
target_link_libraries(gputwin-real PRIVATE gputwin_real CLI11::CLI11)

add_custom_target(hardware DEPENDS gputwin-real)
add_subdirectory(cpu)
add_subdirectory(cuda)
