#include "workloads/jobs/placements/placements.hpp"

namespace gputwin::inline workloads {
namespace {

/// A job runs at the pace of its slowest GPU, so types are allowed one by one, fastest first, until it fits.
class Fastest final : public Placement {
 public:
  using Placement::Placement;

 protected:
  std::optional<Allocation> choose(JobId job, const Demand& demand, const Pool& pool) override {
    if (demand.gpus == 0) return std::nullopt;
    const std::vector<int> types = types_by_speed(job, demand);
    const auto speed = [&](std::size_t rank) { return site().speed(job, types[rank], demand.gpus); };
    Demand narrowed = demand;
    narrowed.types = 0;
    for (std::size_t rank = 0; rank < types.size(); ++rank) {
      narrowed.types |= only_type(types[rank]);
      const bool next_is_as_fast = rank + 1 < types.size() && speed(rank + 1) == speed(rank);
      if (!next_is_as_fast && pool.fits(narrowed)) return pack(narrowed, pool);
    }
    return std::nullopt;
  }
};

}  // namespace

std::unique_ptr<Placement> make_fastest(const Site& site) { return std::make_unique<Fastest>(site); }

}  // namespace gputwin::inline workloads
