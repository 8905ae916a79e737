#pragma once

#include <optional>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

// What the cluster map colours a GPU by.

/// Its activity where the run recorded that, else the part of the period in which it works.
double utilisation_of(const LoadedTimeline& timeline, const LoadedGpu& gpu, Period around);
/// That of the slowest job on it at this time, else its own lasting one. Nothing where neither is known.
std::optional<double> slowdown_of(const LoadedTimeline& timeline, const LoadedGpu& gpu, Seconds time);

}  // namespace gputwin::viz
