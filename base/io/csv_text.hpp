#pragma once

#include <string>
#include <string_view>

namespace gputwin::inline base {

/// Gives the text as one cell of a CSV that we write: on one line, quoted where need be, and not run by a spreadsheet.
std::string csv_cell(std::string_view text);

}  // namespace gputwin::inline base
