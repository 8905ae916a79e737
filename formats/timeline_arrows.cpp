#include "formats/timeline_arrows.hpp"

#include <fmt/format.h>

namespace gputwin::inline formats {
namespace {

template <class Visit>
void for_each_message(const Timeline& timeline, Visit visit) {
  for (const GpuTrack& track : timeline.tracks) {
    for (const Lane& lane : track.lanes) {
      for (const Span& span : lane.spans) {
        if (span.message) visit(*span.message, nanoseconds(span.start));
      }
    }
  }
}

}  // namespace

TimelineArrows::TimelineArrows(const Timeline& timeline) {
  for_each_message(timeline, [this](const MessageEnd& end, double start) {
    if (end.sends) send_starts_[end.id] = start;
  });
  for_each_message(timeline, [this](const MessageEnd& end, double start) {
    const auto send = send_starts_.find(end.id);
    if (send != send_starts_.end() && start < send->second) uses_flow_events_ = true;
  });
}

double TimelineArrows::start_of(const Span& span) const {
  const double start = nanoseconds(span.start);
  if (uses_flow_events_ || !span.message || span.message->sends || nanoseconds(span.end()) == start) return start;
  const auto send = send_starts_.find(span.message->id);
  return send != send_starts_.end() && send->second == start ? start + 1 : start;
}

std::string TimelineArrows::members_of(const Span& span) const {
  if (!span.message) return "";
  const auto& [id, sends] = *span.message;
  if (uses_flow_events_) return fmt::format(R"("message":"{:#x}","sends":{},)", id + 1, sends);
  return fmt::format(R"("bind_id":"{:#x}","flow_{}":true,)", id + 1, sends ? "out" : "in");
}

std::string TimelineArrows::event_of(const Span& span, int process, int thread) const {
  if (!uses_flow_events_ || !span.message) return "";
  const auto& [id, sends] = *span.message;
  // The event belongs to the span that encloses it.
  const double time = sends ? nanoseconds(span.start) + 1 : nanoseconds(span.end()) - 1;
  return fmt::format(
             R"({{"ph":"{}","name":"message","cat":"message","id":"{:#x}","bp":"e","pid":{},"tid":{},"ts":{:.3f}}},)",
             sends ? 's' : 'f', id + 1, process, thread, time / 1e3) +
         '\n';
}

}  // namespace gputwin::inline formats
