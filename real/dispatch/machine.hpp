#pragma once

#include <filesystem>
#include <map>
#include <ostream>
#include <utility>
#include <vector>

#include "base/io/json.hpp"
#include "base/process/command.hpp"
#include "formats/scenario.hpp"
#include "real/device/device.hpp"
#include "real/options.hpp"
#include "real/session/rank_placement.hpp"
#include "workloads/jobs/job_model.hpp"
#include "workloads/jobs/scheduling/site.hpp"

namespace gputwin::real {

/// Maps the scenario's GPUs to devices of this machine, and puts jobs on them.
class Machine {
 public:
  /// Throws unless this machine has every one of them.
  Machine(const Scenario& scenario, const Options& options);

  [[nodiscard]] const Cluster& cluster() const { return scenario_.cluster; }
  [[nodiscard]] const Options& options() const { return options_; }
  /// Both lists have an entry for each GPU.
  [[nodiscard]] const std::vector<RankPlacement>& placements() const { return placements_; }
  [[nodiscard]] const std::vector<DeviceInfo>& devices() const { return devices_; }

  /// Gives the variables that show a process these devices and no others. With none it runs on the host.
  [[nodiscard]] Environment environment(const std::vector<GpuId>& gpus) const;
  /// Says whether a suspended process can go on with other devices: only a CPU core is like another of its type.
  [[nodiscard]] bool interchangeable(const std::vector<GpuId>& old_gpus, const std::vector<GpuId>& new_gpus) const;
  /// Says whether the training's precision and memory are within those of the devices.
  [[nodiscard]] bool can_train(const Training& training, const std::vector<GpuId>& gpus) const;
  /// Runs steps of the training on the devices, into `folder`/out. Its scenario is written to `folder`.
  [[nodiscard]] Command training_command(const Training& training, const std::vector<GpuId>& gpus,
                                         const std::filesystem::path& folder, const Repetition& repetition) const;

 private:
  /// Gives a cluster of one node with just these devices.
  [[nodiscard]] Cluster part(const std::vector<GpuId>& gpus) const;

  const Scenario& scenario_;
  const Options& options_;
  std::vector<RankPlacement> placements_;
  std::vector<DeviceInfo> devices_;
};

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
