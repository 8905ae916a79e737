#pragma once

#include <filesystem>
#include <vector>

#include "base/process/process_tree.hpp"
#include "formats/scenario.hpp"
#include "real/device/device.hpp"
#include "real/options.hpp"
#include "real/session/rank_placement.hpp"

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

}  // namespace gputwin::real
