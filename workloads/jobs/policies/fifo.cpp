#include "workloads/jobs/policies/policies.hpp"
#include "workloads/jobs/scheduling/draft.hpp"
#include "workloads/jobs/scheduling/queue.hpp"

namespace gputwin::inline workloads {
namespace {

/// Jobs start in order. One that does not fit holds up those behind it in its partition.
class Fifo final : public Policy {
 public:
  Fifo(const Site& site, Placement& placement) : site_(site), placement_(placement), queue_(site) {}

  Decisions decide(const View& view) override {
    queue_.update(view);
    Draft draft(view, site_, placement_);
    for (Queue::Walk walk = queue_.walk(); !walk.done();) {
      if (draft.try_start(walk.job())) {
        walk.remove();
      } else if (draft.close_partition(site_.demand(walk.job()))) {
        walk.skip_lane();
      } else {
        break;
      }
    }
    draft.reshuffle([&](JobId job) { return -queue_.priority(job); });
    return draft.decisions(queue_.next_ranking(view));
  }

 private:
  const Site& site_;
  Placement& placement_;
  PriorityQueue queue_;
};

}  // namespace

PolicyEntry fifo_policy() {
  return {.name = "fifo",
          .summary = "In order of priority or arrival; a blocked job holds up its partition",
          .make = construct_policy<Fifo>,
          .abilities = {.starts_by_priority = true}};
}

}  // namespace gputwin::inline workloads
