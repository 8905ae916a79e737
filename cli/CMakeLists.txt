# Options and text take no time to run, so optimising them further would only slow the build.
# Only GCC is known to reuse a precompiled header at another level.
add_compile_options($<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-O1>)

gputwin_layer(cli gputwin_study gputwin_viz)

add_executable(gputwin main.cpp)
target_link_libraries(gputwin PRIVATE gputwin_cli CLI11::CLI11)
target_compile_definitions(gputwin PRIVATE GPUTWIN_VERSION="${PROJECT_VERSION}")
