#include "formats/timeline_format.hpp"

#include <fmt/format.h>

#include <cmath>
#include <iterator>

#include "base/io/json.hpp"
#include "base/io/version.hpp"
#include "base/limits.hpp"
#include "formats/timeline_arrows.hpp"

namespace gputwin::inline formats {
namespace {

void add_facts(std::string& text, const std::vector<Fact>& facts) {
  for (const auto& [key, value] : facts) {
    const auto* number = std::get_if<double>(&value);
    if (number != nullptr && !std::isfinite(*number)) continue;
    fmt::format_to(std::back_inserter(text), R"(,"{}":{})", key,
                   number != nullptr ? fmt::format("{:.6g}", *number) : Json(std::get<std::string>(value)).compact());
  }
}

void add_label(std::string& text, std::string_view kind, int process, int thread, const std::string& name,
               const std::vector<Fact>& facts = {}) {
  fmt::format_to(std::back_inserter(text), R"({{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{})", kind,
                 process, thread, Json(name).compact());
  add_facts(text, facts);
  text += "}},\n";
}

void add_span(std::string& text, int process, int thread, const Span& span, const TimelineArrows& arrows) {
  const auto out = std::back_inserter(text);
  const double start = arrows.start_of(span);
  fmt::format_to(out, R"({{"ph":"X","name":{},"cat":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},{})",
                 Json(span.name).compact(), Json(span.category).compact(), process, thread, start / 1e3,
                 (nanoseconds(span.end()) - start) / 1e3, arrows.members_of(span));
  fmt::format_to(out, R"("args":{{"critical":{})", span.critical);
  if (span.bytes.positive()) fmt::format_to(out, R"(,"bytes":{:.0f})", span.bytes.value());
  if (span.communication.positive()) fmt::format_to(out, R"(,"communication_s":{:.4g})", span.communication.value());
  if (span.launch.positive()) fmt::format_to(out, R"(,"launch_s":{:.4g})", span.launch.value());
  if (span.waiting.positive()) fmt::format_to(out, R"(,"waiting_s":{:.4g})", span.waiting.value());
  add_facts(text, span.facts);
  text += "}},\n";
  text += arrows.event_of(span, process, thread);
}

void add_counters(std::string& text, const std::vector<Counter>& counters) {
  constexpr int process = cluster_process;
  if (!counters.empty()) add_label(text, "process", process, process, "cluster");
  for (const Counter& counter : counters) {
    for (const auto& [time, value] : counter.values) {
      fmt::format_to(
          std::back_inserter(text), R"({{"ph":"C","name":{},"pid":{},"ts":{:.3f},"args":{{"value":{:.6g}}}}},)",
          Json(counter.name).compact(), counter.gpu ? *counter.gpu + 1 : process, nanoseconds(time) / 1e3, value);
      text += '\n';
    }
  }
}

}  // namespace

std::string write_timeline(const Timeline& timeline) {
  Json about = Json::object({{"version", timeline_version},
                             {"gpus", timeline.gpus},
                             {"tracks", static_cast<int>(timeline.tracks.size())},
                             {"abridged", timeline.abridged}});
  if (timeline.gap) about.set("gap_from_s", timeline.gap->first.value()).set("gap_to_s", timeline.gap->second.value());
  const TimelineArrows arrows(timeline);
  std::string text = fmt::format("{{\"displayTimeUnit\":\"ms\",\"gputwin\":{},\"traceEvents\":[\n", about.compact());
  // Perfetto keeps process 0 for the idle task, and wants thread numbers unique across processes.
  int thread = limits::gpus;
  for (const GpuTrack& track : timeline.tracks) {
    const int process = track.gpu + 1;
    add_label(text, "process", process, process, track.name, track.facts);
    for (const Lane& lane : track.lanes) {
      ++thread;
      add_label(text, "thread", process, thread, lane.name, lane.facts);
      for (const Span& span : lane.spans) add_span(text, process, thread, span, arrows);
    }
  }
  add_counters(text, timeline.counters);
  if (text.ends_with(",\n")) text.erase(text.size() - 2, 1);
  return text + "]}\n";
}

}  // namespace gputwin::inline formats
