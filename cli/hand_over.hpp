#pragma once

#include <string>
#include <vector>

namespace gputwin::cli {

/// If the command is one that needs hardware or a window, becomes the program for it, which lies beside this one.
/// Throws MissingComponent if that was not built.
void hand_over_if_asked(const std::vector<std::string>& arguments);

}  // namespace gputwin::cli
