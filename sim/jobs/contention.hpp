#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "sim/engine/engine.hpp"
#include "workloads/jobs/job.hpp"

namespace gputwin::sim {

/// Treats the running jobs as lasting flows. Where together they would overfill a link, SimGrid shares it out.
class Contention {
 public:
  /// Both are by link. With n jobs on it, a link carries capacity / (1 + interference * (n - 1)).
  explicit Contention(std::vector<Bandwidth> capacities, std::map<int, double> interference = {})
      : capacities_(std::move(capacities)), interference_(std::move(interference)) {}

  /// `traffic` is for one unit of work, of which the job would do `speed` a second alone. No traffic removes the job.
  void set(JobId job, const std::vector<LinkLoad>& traffic, double speed);
  /// Gives the speed of each job that the changes since the last call may have touched.
  std::map<JobId, double> settle();

 private:
  struct Flow {
    std::vector<LinkLoad> traffic;
    double speed = 0;
    bool held_back = false;
  };

  [[nodiscard]] Bandwidth capacity_of(int link) const;
  [[nodiscard]] bool overfilled(int link) const;
  /// Lists the jobs joined to this one by overfilled links, in order, and those links.
  [[nodiscard]] std::pair<std::vector<JobId>, std::set<int>> rivals_of(JobId job) const;
  std::vector<double> share_out(const std::vector<JobId>& jobs, const std::set<int>& links);

  std::vector<Bandwidth> capacities_;
  std::map<int, double> interference_;
  std::unordered_map<JobId, Flow> flows_;
  /// Each job puts so many bytes on each link for one unit of its work.
  std::unordered_map<int, std::map<JobId, double>> users_;
  std::set<int> changed_links_;
  RateSolver solver_;
};

}  // namespace gputwin::sim
