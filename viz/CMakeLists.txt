find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)

gputwin_layer(viz EXCEPT "^viewer/" gputwin_formats)
target_include_directories(gputwin_viz SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(gputwin_viz PRIVATE ZLIB::ZLIB)
