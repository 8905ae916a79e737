# A project of its own, as it needs Clang and sanitizers. scripts/fuzz builds and runs it.
cmake_minimum_required(VERSION 3.22)
project(gputwin_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
find_package(Boost 1.74 REQUIRED)
find_package(fmt REQUIRED)
find_package(pugixml REQUIRED)
find_package(ZLIB REQUIRED)
find_library(YAML_CPP yaml-cpp REQUIRED)

get_filename_component(root .. ABSOLUTE)
include(${root}/cmake/EmbedData.cmake)
file(GLOB data CONFIGURE_DEPENDS ${root}/catalogue/*.json)
gputwin_embed_data(${PROJECT_BINARY_DIR}/data_files.cpp ${data})

set(sanitizers -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -Wno-deprecated-declarations ${sanitizers})
add_link_options(${sanitizers})

# A library, so that only what the parsers use has to link.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  ${root}/core/*.cpp ${root}/traces/*.cpp ${root}/calibrate/import/*.cpp ${root}/study/sweep/matrix*.cpp
  ${root}/viz/timeline/*.cpp)
add_library(parsers STATIC ${sources} ${PROJECT_BINARY_DIR}/data_files.cpp
  ${root}/calibrate/fit/measured_links.cpp ${root}/hardware/cost/measured_curve.cpp ${root}/hardware/network/nic_rating.cpp
  ${root}/viz/axis.cpp ${root}/viz/palette.cpp ${root}/viz/report/markup.cpp ${root}/viz/report/timeline_html.cpp)
target_include_directories(parsers PUBLIC ${root})
target_link_libraries(parsers PUBLIC fmt::fmt Boost::headers pugixml::pugixml ZLIB::ZLIB ${YAML_CPP})
target_precompile_headers(parsers PRIVATE <algorithm> <filesystem> <functional> <map> <set> <variant> <fmt/format.h>)

add_executable(gputwin-fuzz entry.cpp parsers.cpp bounds.cpp)
target_link_libraries(gputwin-fuzz PRIVATE parsers)
# RapidJSON 1.1 adds to the null pointer of its empty stack, to see that it has no room.
set_source_files_properties(${root}/viz/timeline/reader.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow SKIP_PRECOMPILE_HEADERS ON)
