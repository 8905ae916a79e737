#include "workloads/timeline/timeline_counters.hpp"

#include <algorithm>
#include <map>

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
