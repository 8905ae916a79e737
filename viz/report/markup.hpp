#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "viz/palette.hpp"

namespace gputwin::viz {

/// Any text as HTML that shows it, in an element or a quoted attribute. Every name from a user's file passes here.
std::string escaped(std::string_view text, std::size_t longest = 200);
std::string css_colour(Colour colour);
/// One entry of a legend.
std::string swatch(std::string_view name, Colour colour);

}  // namespace gputwin::viz
