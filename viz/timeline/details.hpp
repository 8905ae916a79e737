#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

using Details = std::vector<std::pair<std::string, std::string>>;

Details details_of(const LoadedTimeline& timeline, SpanPlace place);
Details details_of(const LoadedTimeline& timeline, const LoadedGpu& gpu);
/// Gives a send's receive, or a receive's send.
std::optional<SpanPlace> other_end(const LoadedTimeline& timeline, SpanPlace place);

// The cluster map colours a GPU by one of these.

/// Gives the GPU's activity where the run recorded that, and else the part of the period in which it works.
double utilisation_of(const LoadedTimeline& timeline, const LoadedGpu& gpu, Period around);
/// Gives the slowdown of the slowest job on the GPU at this time, or else the GPU's own lasting one, if either is
/// known.
std::optional<double> slowdown_of(const LoadedTimeline& timeline, const LoadedGpu& gpu, Seconds time);

}  // namespace gputwin::viz
