#pragma once

#include <span>
#include <vector>

#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {

/// A block is one span, or several that are too narrow to tell apart.
struct Block {
  Period period;
  std::uint32_t first = 0;
  std::uint32_t count = 1;
};

/// Replaces `blocks` by what there is to draw of a lane: at most two for each stretch of `finest`, whatever it holds.
void fold_spans(const LoadedLane& lane, Period view, Seconds finest, std::vector<Block>& blocks);

/// Says whether any of these positions, which are in order, lies in the block.
bool holds_any(const Block& block, std::span<const std::uint32_t> positions);
/// Gives the span that colours a block, which is the longest of its first few.
const LoadedSpan& leading_span(const LoadedLane& lane, const Block& block);
double fill_of(const LoadedLane& lane, const Block& block);

}  // namespace gputwin::viz
