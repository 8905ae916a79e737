#pragma once

#include <map>
#include <string>
#include <vector>

#include "workloads/jobs/scheduling/policy.hpp"
#include "workloads/jobs/scheduling/queue.hpp"

namespace gputwin::inline workloads {

/// Orders jobs by Slurm's multifactor priority: the job's own, plus its age, plus its owner's fair share.
/// Without weights that is the order of submission.
class PriorityQueue {
 public:
  explicit PriorityQueue(const Site& site) : site_(site), weights_(site.settings().priority) {}

  /// Takes in the jobs that joined, and charges the owners for the GPU time used since the last call.
  void update(const View& view);
  [[nodiscard]] double priority(JobId job) const;
  [[nodiscard]] Queue::Walk walk();
  /// Age and usage reorder the queue between events too. Says when to look again, once the decision is made.
  [[nodiscard]] Seconds next_ranking(const View& view);

 private:
  /// An owner is an account, or a user without one.
  struct Owner {
    double shares = 1;
    Seconds usage;
    /// This is 1 for one who has had nothing, and nears 0 for one who has had far more than their share.
    double fair_share = 1;
  };

  struct Charge {
    int owner = 0;
    Seconds gpu_time;
  };

  int owner_of(const Job& job);
  void charge(const View& view);

  const Site& site_;
  const PriorityWeights& weights_;
  Queue queue_;
  Seconds now_;
  /// A job last joined or ended then.
  Seconds last_event_;
  std::vector<Owner> owners_;
  std::map<std::string, int> owner_names_;
  std::map<std::pair<int, double>, int> cohorts_;
  std::vector<Charge> charges_by_job_;
};

}  // namespace gputwin::inline workloads
