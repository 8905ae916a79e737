#include "viz/trace/span_details.hpp"

#include "base/io/figure_text.hpp"
#include "base/io/quantity_text.hpp"
#include "base/names.hpp"

namespace gputwin::viz {
namespace {

constexpr std::size_t longest_text = 300;

void add_notes(const Trace& trace, Notes notes, Details& details) {
  for (std::uint32_t index = notes.first; index < notes.first + notes.count; ++index) {
    const Note& note = trace.notes[index];
    const std::string key = printable(trace.words[note.key]);
    if (key == "name") continue;
    details.emplace_back(
        key == "shape" ? "largest GEMM" : figure_label(key),
        note.text == none ? figure_text(key, note.number) : printable(trace.words[note.text], longest_text));
  }
}

}  // namespace

Details details_of(const Trace& trace, SpanPlace place) {
  const TraceLane& lane = trace.lanes[place.lane];
  const TraceSpan& span = trace.span(place);
  const Seconds duration = span.end - span.start;
  Details details{{"name", printable(trace.words[span.name], longest_text)},
                  {"kind", trace.kinds[span.kind].name},
                  {"GPU", trace.gpus[lane.gpu].name},
                  {"lane", lane.name},
                  {"start", to_text(span.start)},
                  {"duration", to_text(duration)}};
  add_notes(trace, span.notes, details);
  if (const Note* bytes = trace.find(span.notes, "bytes"); bytes != nullptr && duration.positive())
    details.emplace_back("rate", to_text(Bytes(bytes->number) / duration));
  add_notes(trace, lane.notes, details);
  const Seconds idle = span.start - (place.span == 0 ? trace.period.from : lane.spans[place.span - 1].end);
  if (idle > microseconds(0.01)) details.emplace_back("idle before", to_text(idle));
  if (const auto other = other_end(trace, place)) {
    details.emplace_back(trace.messages[span.message].send == place ? "sent to" : "sent by",
                         trace.gpus[trace.lanes[other->lane].gpu].name);
  }
  if (span.notes.critical) details.emplace_back("critical path", "yes");
  return details;
}

Details details_of(const Trace& trace, const TraceGpu& gpu) {
  Details details{{"GPU", gpu.name}};
  add_notes(trace, gpu.notes, details);
  details.emplace_back("busy in all", percent_text(trace.busy_share(gpu, trace.period)));
  return details;
}

std::optional<SpanPlace> other_end(const Trace& trace, SpanPlace place) {
  if (trace.span(place).message == none) return std::nullopt;
  const Message& message = trace.messages[trace.span(place).message];
  return message.send == place ? message.receive : message.send;
}

}  // namespace gputwin::viz
