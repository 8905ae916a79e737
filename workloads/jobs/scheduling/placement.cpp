#include "workloads/jobs/scheduling/placement.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <tuple>

#include "base/sorting.hpp"

namespace gputwin::inline workloads {

std::optional<Allocation> Placement::place_as_asked(JobId job, const Demand& demand, const Pool& pool) {
  if (const Demand local = demand.local(); pool.fits(local)) {
    if (auto chosen = choose(job, local, pool)) return chosen;
    return pack(local, pool, speeds_of(job, local));
  }
  if (!demand.remote || !pool.fits(demand.hosts_alone())) return std::nullopt;
  auto allocation = place_as_asked(job, demand.gpus_alone(), pool);
  if (allocation) allocation->hosts = pack(demand.hosts_alone(), pool).hosts;
  return allocation;
}

std::optional<Allocation> Placement::place(JobId job, const Demand& demand, const Pool& pool) {
  if (demand.share == whole_gpu || site_.job(job).gpus < 1) return place_as_asked(job, demand, pool);
  // A share of memory competes for all of the GPU's time, so it goes to the emptiest.
  std::set<int, std::greater<>> rooms;
  for (const GpuId gpu : candidates_for(demand.gpus_alone(), pool)) rooms.insert(pool.room(gpu));
  Demand roomy = demand;
  for (const int room : rooms) {
    roomy.share = room;
    if (auto allocation = place_as_asked(job, roomy, pool)) {
      allocation->share = demand.share;
      return allocation;
    }
  }
  return std::nullopt;
}

std::vector<int> types_by_size(TypeSet types, const Layout& layout) {
  std::vector<int> listed;
  for (int type = 0; type < layout.type_count(); ++type) {
    if (has_type(types, type) && layout.gpus_by_type[type] > 0) listed.push_back(type);
  }
  sort_by(listed, [&](int type) {
    const SliceKind* slice = layout.cluster->slice_kind(type);
    // Among equals, a slice without media engines comes first, as a card can have more of those.
    return slice == nullptr ? std::tuple(2.0, 2.0, false)
                            : std::tuple(slice->compute, slice->memory, slice->profile.ends_with("+me"));
  });
  return listed;
}

std::vector<int> Placement::types_by_speed(JobId job, const Demand& demand) const {
  std::vector<int> types;
  for (int type = 0; type < site_.layout().type_count(); ++type) {
    if (has_type(demand.types, type)) types.push_back(type);
  }
  sort_by(types, [&](int type) { return -site_.speed(job, type, demand.gpus); });
  return types;
}

std::vector<double> Placement::speeds_of(JobId job, const Demand& demand) const {
  if (demand.gpus == 0 || std::has_single_bit(demand.types) || !site_.settings().heterogeneity_aware) return {};
  std::vector<double> speeds(site_.layout().type_count());
  bool differ = false;
  for (int type = 0; type < std::ssize(speeds); ++type) {
    if (!has_type(demand.types, type)) continue;
    speeds[type] = site_.speed(job, type, demand.gpus);
    differ = differ || speeds[type] != speeds[std::countr_zero(demand.types)];
  }
  return differ ? speeds : std::vector<double>();
}

std::vector<GpuId> candidates_for(const Demand& demand, const Pool& pool) {
  std::vector<GpuId> gpus;
  for (int node = 0; node < pool.layout().node_count(); ++node) {
    if (pool.usable(node, demand) < (demand.nodes == 1 ? demand.gpus : 1)) continue;
    const Layout::Node& place = pool.layout().nodes[node];
    for (GpuId gpu = place.first_gpu; gpu < place.first_gpu + place.gpus; ++gpu) {
      if (pool.suits(gpu, demand)) gpus.push_back(gpu);
    }
  }
  return gpus;
}

std::optional<Allocation> first_that_fit(const std::vector<GpuId>& wanted, const Demand& demand, const Pool& pool) {
  const Layout& layout = pool.layout();
  // Where the GPUs must share a node or a type, the first such group to fill up wins.
  std::map<std::pair<int, int>, std::vector<GpuId>> groups;
  std::map<std::pair<int, int>, int> taken;
  for (const GpuId gpu : wanted) {
    const int node = layout.node_of(gpu);
    const int type = demand.one_type ? layout.type_of(gpu) : 0;
    int& count = taken[{node, type}];
    ++count;
    if (count > pool.usable(node, demand)) continue;
    std::vector<GpuId>& group = groups[{demand.nodes == 1 ? node : 0, type}];
    group.push_back(gpu);
    if (std::ssize(group) == demand.gpus) return allocation_of(std::move(group), demand, layout);
  }
  return std::nullopt;
}

}  // namespace gputwin::inline workloads
