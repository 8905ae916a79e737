#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

struct Matches {
  /// Each lane has a list of positions in its spans.
  std::vector<std::vector<std::uint32_t>> by_lane;
  std::size_t count = 0;

  /// Gives the next match in time, and starts again at the end. Without `from` it gives the first.
  [[nodiscard]] std::optional<SpanPlace> next(const LoadedTimeline& timeline, std::optional<SpanPlace> from) const;
};

/// Each word of the query must occur, in any letter case, in a span's name, kind or details, or in the name of its lane
/// or GPU. The word "critical" stands for the critical path.
Matches find_spans(const LoadedTimeline& timeline, std::string_view query);

}  // namespace gputwin::viz
