#include "viz/timeline/details.hpp"

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/text.hpp"

namespace gputwin::viz {
namespace {

constexpr std::size_t longest_text = 300;

void add_notes(const LoadedTimeline& timeline, Notes notes, Details& details) {
  for (std::uint32_t index = notes.first; index < notes.first + notes.count; ++index) {
    const Note& note = timeline.notes[index];
    const std::string key = printable(timeline.words[note.key]);
    if (key == "name") continue;
    details.emplace_back(
        key == "shape" ? "largest GEMM" : figure_label(key),
        note.text == none ? figure_text(key, note.number) : printable(timeline.words[note.text], longest_text));
  }
}

}  // namespace

Details details_of(const LoadedTimeline& timeline, SpanPlace place) {
  const LoadedLane& lane = timeline.lanes[place.lane];
  const LoadedSpan& span = timeline.span(place);
  const Seconds duration = span.end - span.start;
  Details details{{"name", printable(timeline.words[span.name], longest_text)},
                  {"kind", timeline.kinds[span.kind].name},
                  {"GPU", timeline.gpus[lane.gpu].name},
                  {"lane", lane.name},
                  {"start", to_text(span.start)},
                  {"duration", to_text(duration)}};
  add_notes(timeline, span.notes, details);
  if (const Note* bytes = timeline.find(span.notes, "bytes"); bytes != nullptr && duration.positive())
    details.emplace_back("rate", to_text(Bytes(bytes->number) / duration));
  add_notes(timeline, lane.notes, details);
  const Seconds idle = span.start - (place.span == 0 ? timeline.period.from : lane.spans[place.span - 1].end);
  if (idle > microseconds(0.01)) details.emplace_back("idle before", to_text(idle));
  if (const auto other = other_end(timeline, place)) {
    details.emplace_back(timeline.messages[span.message].send == place ? "sent to" : "sent by",
                         timeline.gpus[timeline.lanes[other->lane].gpu].name);
  }
  if (span.notes.critical) details.emplace_back("critical path", "yes");
  return details;
}

Details details_of(const LoadedTimeline& timeline, const LoadedGpu& gpu) {
  Details details{{"GPU", gpu.name}};
  add_notes(timeline, gpu.notes, details);
  details.emplace_back("busy in all", percent_text(timeline.busy_share(gpu, timeline.period)));
  return details;
}

std::optional<SpanPlace> other_end(const LoadedTimeline& timeline, SpanPlace place) {
  if (timeline.span(place).message == none) return std::nullopt;
  const Message& message = timeline.messages[timeline.span(place).message];
  return message.send == place ? message.receive : message.send;
}

double utilisation_of(const LoadedTimeline& timeline, const LoadedGpu& gpu, Period around) {
  return gpu.activity ? gpu.activity->mean(around) : timeline.busy_share(gpu, around);
}

std::optional<double> slowdown_of(const LoadedTimeline& timeline, const LoadedGpu& gpu, Seconds time) {
  std::optional<double> slowest;
  const auto consider = [&](Notes notes) {
    if (const Note* note = timeline.find(notes, "slowdown")) slowest = std::max(slowest.value_or(0), note->number);
  };
  for (const int index : gpu.work) {
    const LoadedLane& lane = timeline.lanes[index];
    const std::size_t span = lane.first_after(time);
    if (span < lane.spans.size() && lane.spans[span].start <= time) consider(lane.spans[span].notes);
  }
  if (!slowest) consider(gpu.notes);
  return slowest;
}

}  // namespace gputwin::viz
