#pragma once

#include <string_view>

#include "base/io/field.hpp"

namespace gputwin::inline base {

/// Gives the text of catalogue/`name`.json, which the build compiles in.
std::string_view data_file_text(std::string_view name);

inline Field data_file(std::string_view name) {
  const std::string origin = "built-in " + std::string(name) + ".json";
  return {Json::parse(data_file_text(name), origin), origin};
}

}  // namespace gputwin::inline base
