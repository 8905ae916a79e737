# Writes a source file that holds the given JSON files, behind base/io/field.hpp.
function(gputwin_embed_data output)
  set(entries "")
  foreach(file IN LISTS ARGN)
    file(READ "${file}" text)
    get_filename_component(name "${file}" NAME_WE)
    string(APPEND entries "  if (name == \"${name}\") return R\"json(${text})json\";\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include "base/io/field.hpp"

std::string_view gputwin::base::data_file_text(std::string_view name) {
@entries@  return {};
}
]])
endfunction()
