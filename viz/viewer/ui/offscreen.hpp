#pragma once

#include "base/io/json.hpp"
#include "formats/output/single_output.hpp"
#include "viz/viewer/ui/window.hpp"

namespace gputwin::viz {

// Neither needs a display.

/// Writes one frame as a PNG, and returns its state. Throws MissingComponent without EGL.
Json take_screenshot(Screen& screen, const Appearance& appearance, const SingleOutput& file);

/// Measures the CPU time that building a frame takes, at zooms from the whole run down to single spans. Painting is
/// left out.
Json time_frames(Screen& screen, const Appearance& appearance);

}  // namespace gputwin::viz
