gputwin_layer(sim gputwin_formats)
target_link_libraries(gputwin_sim PRIVATE PkgConfig::SimGrid)
