#pragma once

#include <string>
#include <vector>

#include "formats/scenario.hpp"

namespace gputwin::inline formats {

/// Lists what a valid scenario gives to no effect, or probably does not mean.
std::vector<std::string> warnings_about(const Scenario& scenario);

}  // namespace gputwin::inline formats
