#include "workloads/timeline/timeline_budget.hpp"

#include <algorithm>
#include <map>

namespace gputwin::inline workloads {

std::vector<std::size_t> tracks_that_fit(const std::vector<TrackOffer>& offers, std::size_t most_spans) {
  std::map<std::pair<int, int>, int> seen;
  std::vector<std::pair<int, std::size_t>> by_turn;
  for (std::size_t position = 0; position < offers.size(); ++position) {
    int& turn = seen[offers[position].kind];
    by_turn.emplace_back(turn, position);
    ++turn;
  }
  std::ranges::sort(by_turn);
  std::vector<std::size_t> picked;
  std::size_t spans = 0;
  for (const auto& [turn, position] : by_turn) {
    spans += offers[position].spans;
    if (turn > 0 && spans > most_spans) break;
    picked.push_back(position);
  }
  std::ranges::sort(picked);
  return picked;
}

void leave_out(Seconds from, Seconds to, Timeline& timeline) {
  const auto [first, last] = timeline.gap.value_or(std::pair(from, to));
  timeline.abridged = true;
  timeline.gap = {std::min(first, from), std::max(last, to)};
}

}  // namespace gputwin::inline workloads
