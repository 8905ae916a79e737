#include "workloads/jobs/format/recorded_speeds.hpp"

#include <algorithm>
#include <limits>

#include "hardware/catalogue/catalogue.hpp"
#include "hardware/mig.hpp"

namespace gputwin::inline workloads {
namespace {

bool has_type_called(const std::string& name, const Cluster& cluster) {
  GpuNames names(cluster);
  return std::ranges::any_of(names.matches(name), [](GpuNames::Match match) { return match != GpuNames::Match::none; });
}

/// Adds the slice if the card has such a profile.
void add_slice(const GpuType& card, const std::string& profile, Cluster& devices) {
  const MigGeometry* geometry = mig_geometry(card);
  if (geometry == nullptr || geometry->find(profile) == nullptr) return;
  NodeGroup group;
  const auto card_type = static_cast<int>(devices.gpu_types.size());
  devices.gpu_types.push_back(card);
  cut_cards({.cards = {{card_type, std::vector{profile}}}}, group, devices);
}

/// The cluster's own types come first. A slice that it lacks is of the card that the name gives, as in a100_1g.5gb, or
/// else of the first card of the cluster or the catalogue that can be cut so.
Cluster types_with(const std::string& name, const Cluster& cluster) {
  Cluster devices;
  devices.gpu_types = cluster.gpu_types;
  devices.slice_kinds = cluster.slice_kinds;
  if (has_type_called(name, devices)) return devices;
  const std::size_t profile_at = name.find_last_of("_- ") + 1;
  const std::string profile = lower_case(name.substr(profile_at));
  if (!is_mig_profile(profile)) {
    if (const GpuType* gpu = catalogue::find_gpu(name)) devices.gpu_types.push_back(*gpu);
    return devices;
  }
  std::vector<GpuType> cards = cluster.gpu_types;
  std::ranges::sort(cards, {}, &GpuType::name);
  for (const catalogue::GpuEntry& entry : catalogue::gpus()) cards.push_back(entry.gpu);
  if (const GpuType* named = catalogue::find_gpu(name.substr(0, profile_at)))
    std::ranges::stable_partition(cards, [&](const GpuType& card) { return card.family == named->family; });
  for (const GpuType& card : cards) {
    add_slice(card, profile, devices);
    if (has_type_called(name, devices)) break;
  }
  return devices;
}

bool lists(const Job& job, int type, GpuNames& names) {
  return std::ranges::any_of(
      job.speed, [&](const auto& entry) { return names.matches(entry.first)[type] != GpuNames::Match::none; });
}

/// Gives the job's speed on the type, and says whether the job's own figures give it.
std::pair<double, bool> speed_on(const Job& job, int type, const Cluster& devices, GpuNames& names) {
  if (lists(job, type, names)) return {names.figure_for(type, job.speed), true};
  const SliceKind* slice = devices.slice_kind(type);
  if (slice == nullptr) return {1, job.speed.empty()};
  const auto [on_card, stated] = speed_on(job, slice->card_type, devices, names);
  return {on_card * slice_speed(*slice, job.job_class), stated};
}

}  // namespace

RecordedSpeeds::Devices& RecordedSpeeds::devices_called(const std::string& name) {
  const auto found = devices_.find(name);
  return found != devices_.end() ? found->second : devices_.try_emplace(name, types_with(name, cluster_)).first->second;
}

bool RecordedSpeeds::settle(Job& job) {
  constexpr double unknown = std::numeric_limits<double>::infinity();
  double slowest = unknown;
  bool all_stated = true;
  for (const std::string& name : job.recorded_on) {
    auto& [devices, names] = devices_called(name);
    double speed = unknown;
    bool stated = false;
    bool listed = job.speed.empty();
    for (int type = 0; type < std::ssize(devices.gpu_types); ++type) {
      if (names.matches(name)[type] == GpuNames::Match::none) continue;
      const auto [own, is_stated] = speed_on(job, type, devices, names);
      listed = listed || lists(job, type, names);
      // A name such as a100 may mean several types. Those with a stated speed count, and of them the slowest.
      if (own == 0 || (stated && !is_stated)) continue;
      speed = is_stated && !stated ? own : std::min(speed, own);
      stated = is_stated;
    }
    if (speed == unknown) continue;
    if (!listed) job.speed.emplace_back(name, speed);
    all_stated = all_stated && stated;
    slowest = std::min(slowest, speed);
  }
  job.recorded_speed = slowest == unknown ? 1 : slowest;
  return all_stated;
}

}  // namespace gputwin::inline workloads
