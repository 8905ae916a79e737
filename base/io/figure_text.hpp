#pragma once

#include <string>
#include <string_view>

namespace gputwin::inline base {

// The key of a figure in a result or a timeline ends in its unit.

/// Gives "33.7 s" for step_time_s, and "31.0%" for mfu.
std::string figure_text(std::string_view key, double value);
/// Gives "step time" for step_time_s.
std::string figure_label(std::string_view key);
bool is_time_key(std::string_view key);

}  // namespace gputwin::inline base
