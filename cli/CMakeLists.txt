gputwin_layer(cli gputwin_core gputwin_sim gputwin_calibrate gputwin_study gputwin_traces gputwin_viz)

add_executable(gputwin main.cpp)
target_link_libraries(gputwin PRIVATE gputwin_cli CLI11::CLI11)
target_compile_definitions(gputwin PRIVATE GPUTWIN_VERSION="${PROJECT_VERSION}")
