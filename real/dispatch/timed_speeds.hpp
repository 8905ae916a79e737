#pragma once

#include <map>
#include <ostream>
#include <utility>

#include "base/io/json.hpp"
#include "real/dispatch/machine.hpp"
#include "workloads/jobs/job_model.hpp"
#include "workloads/jobs/scheduling/site.hpp"

namespace gputwin::real {

/// Policies are handed this table of speeds. A command has the speeds that it lists. Each different training is timed
/// for a few steps on each type of device, before any job starts.
class TimedSpeeds final : public Speeds {
 public:
  TimedSpeeds(const Machine& machine, const JobList& list, std::ostream& log);

  double on_type(JobId job, int type, int gpus) override;
  /// Gives the fastest form that has so many GPUs, or null if none of them runs on these.
  [[nodiscard]] const JobModel::Form* form_on(const JobModel& model, const std::vector<GpuId>& gpus) const;
  [[nodiscard]] const Json& table() const { return table_; }

 private:
  /// Gives the form's speed, or 0 where it cannot run.
  double time_form(const Job& job, const JobModel::Form& form, int type, std::ostream& log);

  const Machine& machine_;
  const JobList& list_;
  ListedSpeeds listed_;
  /// A speed is the work that a form does in a second on a type.
  std::map<std::pair<const JobModel::Form*, int>, double> speeds_;
  Json table_ = Json::array();
};

}  // namespace gputwin::real
