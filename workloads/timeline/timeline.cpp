#include "workloads/timeline/timeline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "hardware/mig.hpp"

namespace gputwin::inline workloads {
namespace {

constexpr std::size_t bins = 800;

/// Kernels of several streams may overlap, and then count once.
BinnedLevel computing_share(const GpuTrack& track, Seconds length) {
  BinnedLevel share(length);
  for (const Lane& lane : track.lanes) {
    for (const Span& span : lane.spans) {
      const bool moves_data = span.bytes.positive() || span.category == "transfer";
      if (moves_data || span.category.starts_with("host") || !span.duration.positive()) continue;
      share.add(span.start, span.end(), span.compute() / span.duration);
    }
  }
  for (double& mean : share.means()) mean = std::clamp(mean, 0.0, 1.0);
  return share;
}

}  // namespace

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

BinnedLevel::BinnedLevel(Seconds length) : width_(length / bins), means_(bins) {}

void BinnedLevel::add(Seconds start, Seconds end, double level) {
  if (!width_.positive()) return;
  const double from = std::clamp<double>(start / width_, 0, bins);
  const double to = std::clamp<double>(end / width_, 0, bins);
  for (auto bin = static_cast<std::size_t>(from); static_cast<double>(bin) < to; ++bin) {
    const auto edge = static_cast<double>(bin);
    means_[bin] += level * (std::min(to, edge + 1) - std::max(from, edge));
  }
}

Counter BinnedLevel::counter(std::string name) const {
  Counter counter{std::move(name)};
  for (std::size_t bin = 0; bin < bins; ++bin) {
    if (bin == 0 || means_[bin] != means_[bin - 1])
      counter.values.emplace_back(width_ * static_cast<double>(bin), means_[bin]);
  }
  return counter;
}

Seconds length_of(const Timeline& timeline) {
  Seconds length;
  for (const GpuTrack& track : timeline.tracks) {
    for (const Lane& lane : track.lanes) {
      if (!lane.spans.empty()) length = std::max(length, lane.spans.back().end());
    }
  }
  return length;
}

void add_step_counters(Timeline& timeline) {
  if (timeline.abridged) return;
  const Seconds length = length_of(timeline);
  const auto gpus = static_cast<double>(timeline.tracks.size());
  BinnedLevel computing(length);
  std::map<std::string, BinnedLevel> loads;
  for (const GpuTrack& track : timeline.tracks) {
    const BinnedLevel share = computing_share(track, length);
    for (std::size_t bin = 0; bin < bins; ++bin) computing.means()[bin] += 100 * share.means()[bin] / gpus;
    for (const Lane& lane : track.lanes) {
      for (const Span& span : lane.spans) {
        const bool receives = span.message && !span.message->sends;
        if (!span.bytes.positive() || !span.duration.positive() || receives) continue;
        BinnedLevel& load = loads.try_emplace(lane.link.empty() ? "the links" : lane.link, length).first->second;
        load.add(span.start, span.end(), span.bytes * span.bus_factor / span.duration / gigabytes_per_second(gpus));
      }
    }
  }
  timeline.counters.push_back(computing.counter("GPUs computing, %"));
  for (const auto& [link, load] : loads) timeline.counters.push_back(load.counter("load via " + link + ", bus GB/s"));
}

}  // namespace gputwin::inline workloads
