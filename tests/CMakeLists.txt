find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising test code costs more time than it saves.
add_compile_options(-O0)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(gputwin_test_support STATIC ${support})
gputwin_unity(gputwin_test_support)
target_link_libraries(gputwin_test_support PUBLIC gputwin_cli fmt::fmt GTest::gmock)
target_compile_definitions(gputwin_test_support PUBLIC
  GPUTWIN_SOURCE="${PROJECT_SOURCE_DIR}" GPUTWIN_PROGRAM="$<TARGET_FILE:gputwin>" VALIJSON_USE_EXCEPTIONS=1)

# The linker would silently mix up two types of one name in a namespace. Side by side, they do not compile.
set(headers "")
foreach(layer base hardware workloads traces formats sim viz real calibrate study cli)
  file(GLOB_RECURSE own CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/${layer}/*.hpp)
  list(APPEND headers ${own})
endforeach()
list(FILTER headers EXCLUDE REGEX "^(real/cuda|real/cpu|viz/viewer/ui)/")
list(TRANSFORM headers REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" includes ${headers})
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "${includes}")
add_library(all_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp)
target_link_libraries(all_headers PRIVATE gputwin_cli fmt::fmt)

# A test program of every source file below a folder.
function(gputwin_tests name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name}-tests ${sources})
  gputwin_unity(${name}-tests)
  target_link_libraries(${name}-tests PRIVATE gputwin_test_support ${ARGN})
  add_dependencies(${name}-tests gputwin)
  gtest_discover_tests(${name}-tests DISCOVERY_TIMEOUT 60)
endfunction()

# A folder that needs more than the simulator's libraries has a CMakeLists.txt of its own.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
list(REMOVE_ITEM folders support data CMakeLists.txt)
foreach(folder ${folders})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  else()
    gputwin_tests(${folder} ${folder})
  endif()
endforeach()
