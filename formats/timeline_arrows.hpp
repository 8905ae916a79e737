#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <unordered_map>

#include "workloads/timeline/timeline.hpp"

namespace gputwin::inline formats {

/// Both ends of a span are rounded alike, so that neighbours never overlap in a viewer.
inline double nanoseconds(Seconds time) { return std::round(time.value() * 1e9); }

/// Writes what joins each send to its receive. Perfetto reads events in the order of their times, and drops an arrow
/// whose end it meets before its start.
class TimelineArrows {
 public:
  explicit TimelineArrows(const Timeline& timeline);

  /// Gives the start in nanoseconds. A receive that begins with its send is written one later.
  [[nodiscard]] double start_of(const Span& span) const;
  /// Gives the members to add to the span's event, each with a comma after it.
  [[nodiscard]] std::string members_of(const Span& span) const;
  /// Gives the flow event that follows the span's own, if it needs one.
  [[nodiscard]] std::string event_of(const Span& span, int process, int thread) const;

 private:
  std::unordered_map<std::uint64_t, double> send_starts_;
  /// A span's own flow lies at its start, so a receive that was posted before its send needs a flow event at its end.
  /// Perfetto confuses the ids of the two forms, so a file has only one of them.
  bool uses_flow_events_ = false;
};

}  // namespace gputwin::inline formats
