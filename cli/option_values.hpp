#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace gputwin::cli {

/// A time above zero, such as "90s", if the option was given. An error names the option.
std::optional<Seconds> option_time(std::string_view option, const std::optional<std::string>& text);

}  // namespace gputwin::cli
