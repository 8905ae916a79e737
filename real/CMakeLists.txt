# gputwin-real starts and watches ranks and links no hardware library. A rank is one of the back ends' programs.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS device/*.cpp dispatch/*.cpp launch/*.cpp rank/*.cpp report/*.cpp survey/*.cpp)
add_library(gputwin_real STATIC ${sources})
target_link_libraries(gputwin_real PUBLIC gputwin_core gputwin_cost gputwin_strategy gputwin_viz fmt::fmt)
set_source_files_properties(report/run_folder.cpp PROPERTIES COMPILE_DEFINITIONS GPUTWIN_VERSION="${PROJECT_VERSION}")

add_executable(gputwin-real main.cpp)
target_link_libraries(gputwin-real PRIVATE gputwin_real gputwin_traces CLI11::CLI11)

add_custom_target(hardware DEPENDS gputwin-real)
add_subdirectory(cpu)
add_subdirectory(cuda)
