#include "viz/trace/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "formats/timeline_format.hpp"

namespace gputwin::viz {
namespace {

constexpr std::size_t most_events = 20'000'000;
constexpr std::size_t most_lanes = 200'000;
constexpr std::size_t most_kinds = 1000;

void check_count(std::size_t count, std::size_t most, std::string_view things) {
  if (count <= most) return;
  throw InputError(fmt::format("there are over {} {}, the most that are shown; write the timeline with fewer GPUs",
                               grouped_text(static_cast<double>(most)), things));
}

std::string text_of(const Trace& trace, Notes notes, std::string_view key) {
  constexpr std::size_t longest = 200;
  const Note* note = trace.find(notes, key);
  return note != nullptr && note->text != none ? printable(trace.words[note->text], longest) : "";
}

bool holds_work(const Trace& trace, const TraceLane& lane) {
  if (lane.spans.empty()) return false;
  const std::string& kind = trace.kinds[lane.spans.front().kind].name;
  return trace.find(lane.spans.front().notes, "bytes") == nullptr && kind != "transfer" && !kind.starts_with("host");
}

}  // namespace

void TraceBuilder::add(const TraceEvent& event) {
  check_count(++events_, most_events, "events");
  if (event.phase != 'X' && event.phase != 'M' && event.phase != 'C') return;
  if (event.name == none) throw InputError(R"(an event has no "name"; write the timeline again)");
  if (event.phase == 'M') {
    add_label(event);
    return;
  }
  if (!event.start) throw InputError(R"(an event has no "ts"; write the timeline again)");
  event.phase == 'X' ? add_span(event) : add_point(event);
}

int TraceBuilder::gpu_of(std::int64_t process) {
  const auto [entry, is_new] = gpus_.try_emplace(process, trace_.gpus.size());
  if (is_new) trace_.gpus.push_back({.name = fmt::format("GPU {}", process - 1)});
  check_count(gpus_.size(), most_lanes, "GPUs");
  return entry->second;
}

TraceLane& TraceBuilder::lane_of(const TraceEvent& event) {
  const std::pair thread(event.process, event.thread);
  if (latest_lane_ >= 0 && thread == latest_thread_) return trace_.lanes[latest_lane_];
  if (latest_lane_ >= 0 && !lanes_.contains(thread)) trace_.lanes.back().spans.shrink_to_fit();
  const auto [entry, is_new] = lanes_.try_emplace(thread, trace_.lanes.size());
  if (is_new) {
    check_count(lanes_.size(), most_lanes, "lanes");
    const int gpu = gpu_of(event.process);
    trace_.gpus[gpu].lanes.push_back(entry->second);
    trace_.lanes.push_back({.name = fmt::format("lane {}", event.thread), .gpu = gpu});
  }
  latest_thread_ = thread;
  latest_lane_ = entry->second;
  return trace_.lanes[latest_lane_];
}

void TraceBuilder::add_label(const TraceEvent& event) {
  const std::string& label = trace_.words[event.name];
  if (label == "thread_name") {
    TraceLane& lane = lane_of(event);
    lane.name = text_of(trace_, event.notes, "name");
    lane.notes = event.notes;
  } else if (label == "process_name" && event.process != cluster_process) {
    TraceGpu& gpu = trace_.gpus[gpu_of(event.process)];
    gpu.name = text_of(trace_, event.notes, "name");
    gpu.node = text_of(trace_, event.notes, "node");
    gpu.type = text_of(trace_, event.notes, "type");
    gpu.slice = text_of(trace_, event.notes, "slice");
    gpu.notes = event.notes;
    if (const Note* size = trace_.find(event.notes, "size")) gpu.size = std::clamp(size->number, 0.0, 1.0);
    if (const Note* card = trace_.find(event.notes, "card"))
      gpu.card = static_cast<int>(std::clamp<double>(card->number, 0, limits::gpus_per_node));
  }
}

void TraceBuilder::add_span(const TraceEvent& event) {
  if (!event.duration || *event.duration < Seconds())
    throw InputError(R"(a span's "dur" is missing or negative; write the timeline again)");
  const auto [kind, is_new] = kinds_.try_emplace(event.category, trace_.kinds.size());
  if (is_new) {
    check_count(kinds_.size(), most_kinds, "categories");
    trace_.kinds.push_back({event.category == none ? "other" : printable(trace_.words[event.category])});
  }
  const Seconds start = event.start.value_or(Seconds());
  TraceSpan span{start, start + *event.duration, event.name, kind->second, none, event.notes};
  if (event.message)
    span.message = 2 * messages_.try_emplace(*event.message, messages_.size()).first->second + (event.sends ? 1 : 0);
  lane_of(event).spans.push_back(span);
}

void TraceBuilder::add_point(const TraceEvent& event) {
  const auto [entry, is_new] = counters_.try_emplace({event.process, event.name}, trace_.counters.size());
  check_count(counters_.size(), most_lanes, "counters");
  if (is_new) trace_.counters.push_back({printable(trace_.words[event.name], 100)});
  const Note* value = trace_.find(event.notes, "value");
  trace_.counters[entry->second].points.push_back(
      {event.start.value_or(Seconds()), value == nullptr ? 0 : value->number});
  trace_.notes.resize(trace_.notes.size() - event.notes.count);
}

void TraceBuilder::finish_lanes() {
  for (TraceLane& lane : trace_.lanes) {
    if (!std::ranges::is_sorted(lane.spans, {}, &TraceSpan::start))
      std::ranges::sort(lane.spans, {}, &TraceSpan::start);
    lane.busy_before.reserve(lane.spans.size() + 1);
    lane.busy_before.emplace_back();
    Seconds reached = Seconds() - Seconds::unlimited();
    for (std::uint32_t index = 0; index < lane.spans.size(); ++index) {
      TraceSpan& span = lane.spans[index];
      // Rounding may leave neighbours overlapping, and every search here counts on their not doing so.
      span.start = std::max(span.start, reached);
      reached = span.end = std::max(span.start, span.end);
      lane.busy_before.push_back(lane.busy_before.back() + (span.end - span.start));
      trace_.kinds[span.kind].time += (span.end - span.start) * trace_.gpus[lane.gpu].size;
      if (span.notes.critical) lane.critical.push_back(index);
    }
    if (lane.spans.empty()) continue;
    trace_.period = {std::min(trace_.period.from, lane.spans.front().start), std::max(trace_.period.to, reached)};
  }
  std::set<std::pair<std::string, int>> cards;
  for (TraceGpu& gpu : trace_.gpus) {
    if (gpu.node.empty() || cards.emplace(gpu.node, gpu.card).second) ++trace_.cards;
    std::ranges::copy_if(gpu.lanes, std::back_inserter(gpu.work),
                         [&](int lane) { return holds_work(trace_, trace_.lanes[lane]); });
    if (gpu.work.empty()) gpu.work = gpu.lanes;
  }
}

void TraceBuilder::finish_counters() {
  for (const auto& [key, position] : counters_) {
    TraceCounter& counter = trace_.counters[position];
    if (!std::ranges::is_sorted(counter.points, {}, &TraceCounter::Point::time))
      std::ranges::sort(counter.points, {}, &TraceCounter::Point::time);
    for (const TraceCounter::Point* before = nullptr; TraceCounter::Point & point : counter.points) {
      if (before != nullptr) point.area = before->area + (point.time - before->time) * before->value;
      counter.most = std::max(counter.most, point.value);
      before = &point;
    }
    trace_.period = {std::min(trace_.period.from, counter.points.front().time),
                     std::max(trace_.period.to, counter.points.back().time)};
    if (const auto gpu = gpus_.find(key.first); gpu != gpus_.end())
      trace_.gpus[gpu->second].activity = std::exchange(counter, {});
  }
  std::erase_if(trace_.counters, [](const TraceCounter& counter) { return counter.points.empty(); });
}

void TraceBuilder::join_messages() {
  std::vector<Message>& messages = trace_.messages;
  messages.resize(messages_.size());
  for (std::uint32_t lane = 0; lane < trace_.lanes.size(); ++lane) {
    for (std::uint32_t index = 0; index < trace_.lanes[lane].spans.size(); ++index) {
      const std::uint32_t mark = std::exchange(trace_.lanes[lane].spans[index].message, none);
      if (mark != none) (mark % 2 == 1 ? messages[mark / 2].send : messages[mark / 2].receive) = {lane, index};
    }
  }
  std::erase_if(messages,
                [](const Message& message) { return message.send.lane == none || message.receive.lane == none; });
  std::ranges::sort(messages, {}, [this](const Message& message) { return trace_.span(message.send).start; });
  for (std::uint32_t number = 0; number < messages.size(); ++number) {
    for (const SpanPlace end : {messages[number].send, messages[number].receive})
      trace_.lanes[end.lane].spans[end.span].message = number;
  }
}

void TraceBuilder::finish() {
  trace_.period = {Seconds::unlimited(), Seconds() - Seconds::unlimited()};
  finish_lanes();
  finish_counters();
  join_messages();
  if (trace_.period.from == Seconds::unlimited()) trace_.period = {};
  if (trace_.gap.length().positive()) trace_.period.to = std::max(trace_.period.to, trace_.gap.to);
  if (!trace_.period.length().positive()) trace_.period.to = trace_.period.from + Seconds(1);
}

}  // namespace gputwin::viz
