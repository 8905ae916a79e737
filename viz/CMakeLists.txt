gputwin_layer(viz EXCEPT "^viewer/" gputwin_formats)
target_link_libraries(gputwin_viz PRIVATE ZLIB::ZLIB)
