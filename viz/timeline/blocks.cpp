#include "viz/timeline/blocks.hpp"

#include <algorithm>

namespace gputwin::viz {
namespace {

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
