include(${PROJECT_SOURCE_DIR}/cmake/EmbedData.cmake)
file(GLOB data CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/catalogue/*.json)
gputwin_embed_data(${CMAKE_CURRENT_BINARY_DIR}/data_files.cpp ${data})
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/data_files.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

gputwin_layer(base nlohmann_json::nlohmann_json)
target_sources(gputwin_base PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/data_files.cpp)
target_link_libraries(gputwin_base PRIVATE ZLIB::ZLIB)
# Static where it can be, so that a program copied to a GPU node needs one library fewer there.
find_library(YAML_CPP NAMES libyaml-cpp.a yaml-cpp REQUIRED)
target_link_libraries(gputwin_base PRIVATE ${YAML_CPP})
