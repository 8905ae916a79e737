#pragma once

#include <string>

#include "viz/trace/trace.hpp"

namespace gputwin::viz {

/// The lanes of a trace, drawn as finely as about 1.5 MB allows. GPUs that do just the same share their rows. `id`
/// tells the timelines of one page apart.
std::string timeline_html(const Trace& trace, int id);

}  // namespace gputwin::viz
