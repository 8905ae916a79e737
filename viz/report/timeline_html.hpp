#pragma once

#include <string>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

/// Draws a timeline's lanes as finely as about 1.5 MB allows. GPUs that do just the same share their rows. `id`
/// tells the timelines of one page apart.
std::string timeline_html(const LoadedTimeline& timeline, int id);

}  // namespace gputwin::viz
