#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputwin::calibrate {

/// Devices that one survey can measure together.
struct DeviceSet {
  std::string name;
  /// This is the value for CUDA_VISIBLE_DEVICES.
  std::string visible;

  bool operator==(const DeviceSet&) const = default;
};

/// A process sees a MIG slice only by itself. So this gives the whole GPUs and then one slice of each kind, from what
/// `nvidia-smi -L` lists and `visible` allows. It gives no set if there is no slice.
std::vector<DeviceSet> device_sets(std::string_view listing, const std::optional<std::string>& visible);

}  // namespace gputwin::calibrate
