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
file(GLOB data CONFIGURE_DEPENDS ${root}/core/catalogue/data/*.json)
gputwin_embed_data(${PROJECT_BINARY_DIR}/data_files.cpp ${data})

file(GLOB_RECURSE parsers CONFIGURE_DEPENDS
  ${root}/core/*.cpp ${root}/traces/*.cpp ${root}/calibrate/import/*.cpp ${root}/study/sweep/matrix*.cpp)
list(FILTER parsers EXCLUDE REGEX "/core/(format/[a-z_]*result|(format/)?timeline)[a-z_]*\\.cpp$")
add_executable(gputwin-fuzz
  entry.cpp parsers.cpp bounds.cpp ${parsers} ${root}/cost/measured_curve.cpp ${PROJECT_BINARY_DIR}/data_files.cpp)
target_include_directories(gputwin-fuzz PRIVATE ${root})
target_link_libraries(gputwin-fuzz PRIVATE fmt::fmt Boost::headers pugixml::pugixml ZLIB::ZLIB ${YAML_CPP})
target_precompile_headers(gputwin-fuzz PRIVATE <algorithm> <filesystem> <functional> <map> <set> <variant> <fmt/format.h>)

set(sanitizers -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(gputwin-fuzz PRIVATE -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS ${sanitizers})
target_link_options(gputwin-fuzz PRIVATE ${sanitizers})
