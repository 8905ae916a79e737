#pragma once

#include <string>
#include <utility>
#include <vector>

#include "viz/trace/trace.hpp"

namespace gputwin::viz {

/// Labels and their values, for people.
using Details = std::vector<std::pair<std::string, std::string>>;

Details details_of(const Trace& trace, SpanPlace place);
Details details_of(const Trace& trace, const TraceGpu& gpu);
/// Of a send its receive, and the other way round.
std::optional<SpanPlace> other_end(const Trace& trace, SpanPlace place);

}  // namespace gputwin::viz
