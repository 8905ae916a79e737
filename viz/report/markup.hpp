#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "viz/palette.hpp"

namespace gputwin::viz {

/// Makes any text safe for an element or a quoted attribute. Every name from a user's file passes here.
std::string escaped(std::string_view text, std::size_t longest = 200);
std::string css_colour(Colour colour);
/// Gives one entry of a legend.
std::string swatch(std::string_view name, Colour colour);

}  // namespace gputwin::viz
