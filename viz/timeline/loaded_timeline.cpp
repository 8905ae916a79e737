#include "viz/timeline/loaded_timeline.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"

namespace gputwin::viz {
namespace {

const LoadedCounter::Point* point_at(const LoadedCounter& counter, Seconds time) {
  const auto next = std::ranges::partition_point(counter.points, [&](const auto& point) { return point.time <= time; });
  return next == counter.points.begin() ? nullptr : &*std::prev(next);
}

Seconds area_until(const LoadedCounter& counter, Seconds time) {
  const auto* point = point_at(counter, time);
  return point == nullptr ? Seconds() : point->area + (time - point->time) * point->value;
}

/// Gives the first span past `first` that ends after `time`. It gallops, as the answer is mostly near.
std::size_t end_of_block(std::span<const LoadedSpan> spans, std::size_t first, std::size_t stride, Seconds time) {
  std::size_t low = first + 1;
  while (low + stride < spans.size() && spans[low + stride].end <= time) {
    low += stride;
    stride *= 2;
  }
  const auto rest = spans.subspan(low, std::min(stride, spans.size() - low));
  return low +
         (std::ranges::partition_point(rest, [&](const LoadedSpan& span) { return span.end <= time; }) - rest.begin());
}

}  // namespace

Word Words::add(std::string_view text) {
  if (const auto known = positions_.find(text); known != positions_.end()) return known->second;
  const auto word = static_cast<Word>(texts_.size());
  texts_.emplace_back(text);
  positions_.emplace(texts_.back(), word);
  return word;
}

std::size_t LoadedLane::first_after(Seconds time) const {
  return std::ranges::partition_point(spans, [&](const LoadedSpan& span) { return span.end <= time; }) - spans.begin();
}

Seconds LoadedLane::busy_until(Seconds time) const {
  const std::size_t index = first_after(time);
  return busy_before[index] + (index < spans.size() ? std::max(Seconds(), time - spans[index].start) : Seconds());
}

double LoadedCounter::at(Seconds time) const {
  const Point* point = point_at(*this, time);
  return point == nullptr ? 0 : point->value;
}

double LoadedCounter::mean(Period period) const {
  // Within one value the difference of two large areas would be mostly rounding.
  if (point_at(*this, period.from) == point_at(*this, period.to)) return at(period.from);
  return (area_until(*this, period.to) - area_until(*this, period.from)) / period.length();
}

const Note* LoadedTimeline::find(Notes among, std::string_view key) const {
  for (std::uint32_t index = among.first; index < among.first + among.count; ++index) {
    if (words[notes[index].key] == key) return &notes[index];
  }
  return nullptr;
}

std::size_t LoadedTimeline::span_count() const {
  std::size_t count = 0;
  for (const LoadedLane& lane : lanes) count += lane.spans.size();
  return count;
}

double LoadedTimeline::busy_share(const LoadedGpu& gpu, Period within) const {
  Seconds most;
  for (const int lane : gpu.work)
    most = std::max(most, lanes[lane].busy_until(within.to) - lanes[lane].busy_until(within.from));
  return within.length().positive() ? std::min(1.0, most / within.length()) : 0;
}

double LoadedTimeline::mean_busy_share(Period within) const {
  double sum = 0;
  for (const LoadedGpu& gpu : gpus) sum += gpu.size * busy_share(gpu, within);
  return std::min(1.0, sum / std::max(1, cards));
}

bool LoadedTimeline::do_the_same(const LoadedGpu& one, const LoadedGpu& other) const {
  const auto same_span = [](const LoadedSpan& a, const LoadedSpan& b) {
    return a.start == b.start && a.end == b.end && a.name == b.name;
  };
  const auto same_lane = [&](int a, int b) { return std::ranges::equal(lanes[a].spans, lanes[b].spans, same_span); };
  return one.type == other.type && one.slice == other.slice && std::ranges::equal(one.lanes, other.lanes, same_lane);
}

std::string LoadedTimeline::omissions() const {
  std::string text;
  if (all_gpus > cards) {
    text = fmt::format("The timeline shows {} of {} GPUs; a larger --timeline-gpus shows more, if they were traced. ",
                       cards, grouped_text(all_gpus));
  }
  if (gap.length().positive()) {
    text += fmt::format("The hatched part, from {} to {}, is left out; a --timeline-gpus above 64 makes room for more.",
                        to_text(gap.from), to_text(gap.to));
  } else if (abridged) {
    text += "Part of the run is left out, and looks idle.";
  }
  return text;
}

void fold_spans(const LoadedLane& lane, Period view, Seconds finest, std::vector<Block>& blocks) {
  blocks.clear();
  std::size_t stride = 1;
  for (std::size_t first = lane.first_after(view.from); first < lane.spans.size();) {
    const LoadedSpan& span = lane.spans[first];
    if (span.start >= view.to) break;
    std::size_t next = first + 1;
    if (span.end - span.start < finest) {
      next = end_of_block(lane.spans, first, stride, span.start + finest);
      stride = next - first;
    }
    blocks.push_back({{span.start, lane.spans[next - 1].end},
                      static_cast<std::uint32_t>(first),
                      static_cast<std::uint32_t>(next - first)});
    first = next;
  }
}

bool holds_any(const Block& block, std::span<const std::uint32_t> positions) {
  const auto found = std::ranges::lower_bound(positions, block.first);
  return found != positions.end() && *found < block.first + block.count;
}

const LoadedSpan& leading_span(const LoadedLane& lane, const Block& block) {
  constexpr std::uint32_t samples = 3;
  const auto few = std::span(lane.spans).subspan(block.first, std::min(block.count, samples));
  return *std::ranges::max_element(few, {}, [](const LoadedSpan& span) { return span.end - span.start; });
}

double fill_of(const LoadedLane& lane, const Block& block) {
  if (block.count == 1 || !block.period.length().positive()) return 1;
  return (lane.busy_before[block.first + block.count] - lane.busy_before[block.first]) / block.period.length();
}

}  // namespace gputwin::viz
