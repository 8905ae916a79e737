#pragma once

#include <string>
#include <vector>

#include "real/device/device.hpp"

namespace gputwin::real {

/// This is the whole of a rank program. It returns the exit status.
int rank_main(const std::vector<std::string>& arguments, const Backend& backend);

}  // namespace gputwin::real
