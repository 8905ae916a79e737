#include "hardware/catalogue/gpu_names.hpp"
#include "workloads/jobs/placements/placements.hpp"

namespace gputwin::inline workloads {
namespace {

class Packed final : public Placement {
 public:
  explicit Packed(const Site& site) : Placement(site), names_(*site.layout().cluster) {}

 protected:
  /// A record shows which GPUs the real scheduler chose, so the job has those again while they have room.
  std::optional<Allocation> choose(JobId job, const Demand& demand, const Pool& pool) override {
    TypeSet recorded = 0;
    for (const std::string& name : site().job(job).recorded_on) {
      const std::vector<GpuNames::Match>& matches = names_.matches(name);
      for (int type = 0; type < std::ssize(matches); ++type) {
        if (matches[type] != GpuNames::Match::none) recorded |= only_type(type);
      }
    }
    Demand as_recorded = demand;
    as_recorded.types &= recorded;
    if (demand.gpus == 0 || as_recorded.types == 0 || !pool.fits(as_recorded)) return std::nullopt;
    return pack(as_recorded, pool, speeds_of(job, as_recorded));
  }

 private:
  GpuNames names_;
};

}  // namespace

std::unique_ptr<Placement> make_packed(const Site& site) { return std::make_unique<Packed>(site); }

}  // namespace gputwin::inline workloads
