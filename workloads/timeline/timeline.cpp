#include "workloads/timeline/timeline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "hardware/mig.hpp"

namespace gputwin::inline workloads {

std::size_t TimelineSize::spans() const {
  constexpr std::size_t usual = 200'000;
  constexpr std::size_t most = 5'000'000;
  return std::clamp(usual * gpus / usual_gpus, usual, most);
}

std::vector<std::size_t> TimelineSize::sample(std::size_t count) const {
  std::vector<std::size_t> positions(std::min<std::size_t>(count, gpus));
  for (std::size_t i = 0; i < positions.size(); ++i) positions[i] = i * count / positions.size();
  return positions;
}

GpuTrack empty_track(const Cluster& cluster, int gpu, const std::string& remark) {
  const GpuPlace& place = cluster.gpus[gpu];
  const NodeGroup& group = cluster.group_of(gpu);
  const int card = group.card_of(place.slot);
  const std::string& type = cluster.gpu_types[group.card_type(card)].name;
  GpuTrack track{
      .gpu = gpu,
      .name =
          fmt::format("{} {}{}", place_names({gpu}, cluster).front(), type, remark.empty() ? "" : " (" + remark + ")"),
      .facts = {{"node", cluster.node_name(place.node)}, {"card", static_cast<double>(card)}, {"type", type}}};
  if (const SliceKind* slice = cluster.slice_kind(place.type))
    track.facts.insert(track.facts.end(), {{"slice", slice->profile}, {"size", cluster.size_of(gpu)}});
  return track;
}

std::string gpus_text(const Cluster& cluster, const std::vector<int>& gpus) {
  constexpr std::size_t most_ranges = 4;
  const std::vector<std::string> ranges = place_names(gpus, cluster);
  if (ranges.size() <= most_ranges) return fmt::format("{}", fmt::join(ranges, " "));
  return fmt::format("{} {} ... {} ({} GPUs)", ranges[0], ranges[1], ranges.back(), gpus.size());
}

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
