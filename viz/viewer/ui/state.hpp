#pragma once

#include "base/io/json.hpp"
#include "viz/viewer/ui/screen.hpp"

namespace gputwin::viz {

/// Says what the latest frame showed and where, for scripts that drive the window.
Json state_of(const Screen& screen);

}  // namespace gputwin::viz
