#pragma once

#include <string>
#include <utility>
#include <vector>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

/// These are labels and their values, for people to read.
using Details = std::vector<std::pair<std::string, std::string>>;

Details details_of(const LoadedTimeline& timeline, SpanPlace place);
Details details_of(const LoadedTimeline& timeline, const LoadedGpu& gpu);
/// Gives a send's receive, or a receive's send.
std::optional<SpanPlace> other_end(const LoadedTimeline& timeline, SpanPlace place);

}  // namespace gputwin::viz
