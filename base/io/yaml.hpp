#pragma once

#include <string>
#include <string_view>

#include "base/io/json.hpp"

namespace gputwin::inline base {

/// Gives a list of the text's documents. Scalars are text, but for booleans and whole decimal numbers that are not
/// quoted.
Json parse_yaml(const std::string& written, std::string_view origin);

}  // namespace gputwin::inline base
