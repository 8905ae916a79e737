# Options and text take no time to run, so optimising them further would only slow the build.
add_compile_options($<$<CONFIG:Release>:-O1>)

gputwin_layer(cli gputwin_study gputwin_viz)

add_executable(gputwin main.cpp)
target_link_libraries(gputwin PRIVATE gputwin_cli CLI11::CLI11)
target_compile_definitions(gputwin PRIVATE GPUTWIN_VERSION="${PROJECT_VERSION}")
