#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hardware/measurement.hpp"

namespace gputwin::calibrate {

/// One survey can measure these devices together.
struct DeviceSet {
  std::string name;
  /// This is the value for CUDA_VISIBLE_DEVICES.
  std::string visible;

  bool operator==(const DeviceSet&) const = default;
};

/// A process sees a MIG slice only by itself. So this gives the whole GPUs and then one slice of each kind, from what
/// `nvidia-smi -L` lists and `visible` allows. It gives no set if there is no slice.
std::vector<DeviceSet> device_sets(std::string_view listing, const std::optional<std::string>& visible);

/// A slowdown is a device's time over that of the median device of its kind.
struct DeviceSlowdown {
  std::string host;
  int device = 0;
  double compute = 1;
  double memory = 1;
};

/// `by_device` holds each device's measurements. Gives none unless every device has GEMMs and memory traffic.
std::vector<DeviceSlowdown> slowdowns_of(const std::vector<std::vector<Measurement>>& by_device);

/// Gives a sentence for each device that is more than 5% slow.
std::vector<std::string> straggler_notes(const std::vector<DeviceSlowdown>& slowdowns);

/// Gives the text that `variability.file` takes.
std::string variability_csv(const std::vector<DeviceSlowdown>& slowdowns);

}  // namespace gputwin::calibrate
