# Compiles the files of each folder as one, since most of a small file's time goes to the headers that they share.
# A main.cpp stays apart. Private names must therefore differ within a folder.
function(gputwin_unity target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX "(^|/)main\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# Makes a library of every source file below the calling folder, linked to the layers that follow its name.
# Files that match EXCEPT belong to another target.
function(gputwin_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" EXCEPT "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(FILTER sources EXCLUDE REGEX "(^|/)main\\.cpp$")
  if(layer_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${layer_EXCEPT}")
  endif()
  add_library(gputwin_${name} STATIC ${sources})
  gputwin_unity(gputwin_${name})
  target_include_directories(gputwin_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/gputwin>)
  target_link_libraries(gputwin_${name} PUBLIC ${layer_UNPARSED_ARGUMENTS} PRIVATE fmt::fmt $<BUILD_INTERFACE:Boost::headers>)
endfunction()
