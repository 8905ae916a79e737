#include "base/random.hpp"

#include "workloads/jobs/placements/placements.hpp"

namespace gputwin::inline workloads {
namespace {

class RandomGpus final : public Placement {
 public:
  explicit RandomGpus(const Site& site) : Placement(site), random_(site.seed(), Chance::placement) {}

  [[nodiscard]] bool varies() const override { return true; }

 protected:
  std::optional<Allocation> choose(JobId /*job*/, const Demand& demand, const Pool& pool) override {
    if (demand.gpus == 0 || demand.nodes > 1) return std::nullopt;
    std::vector<GpuId> gpus = candidates_for(demand, pool);
    if (demand.gpus == 1) return allocation_of({gpus[random_.below(gpus.size())]}, demand, pool.layout());
    random_.shuffle(gpus);
    return first_that_fit(gpus, demand, pool);
  }

 private:
  Random random_;
};

}  // namespace

std::unique_ptr<Placement> make_random(const Site& site) { return std::make_unique<RandomGpus>(site); }

}  // namespace gputwin::inline workloads
