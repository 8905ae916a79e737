#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/io/field.hpp"
#include "base/units.hpp"

namespace gputwin::cli {

/// Reads a time above zero, such as "90s", if the option was given. An error names the option.
std::optional<Seconds> option_time(std::string_view option, const std::optional<std::string>& text);

/// Lets an option's value be read and checked like a key of a scenario.
Field option_field(std::string_view option, const std::string& value);

}  // namespace gputwin::cli
