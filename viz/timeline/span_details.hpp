#pragma once

#include <string>
#include <utility>
#include <vector>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

/// Labels and their values, for people.
using Details = std::vector<std::pair<std::string, std::string>>;

Details details_of(const LoadedTimeline& timeline, SpanPlace place);
Details details_of(const LoadedTimeline& timeline, const LoadedGpu& gpu);
/// Of a send its receive, and the other way round.
std::optional<SpanPlace> other_end(const LoadedTimeline& timeline, SpanPlace place);

}  // namespace gputwin::viz
