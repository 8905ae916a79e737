#pragma once

#include <map>
#include <string>
#include <vector>

#include "hardware/measurement.hpp"

namespace gputwin::calibrate {

/// Sorts a monitor's readings of power into idle and busy ones, and drops those in between.
class PowerSamples {
 public:
  struct Device {
    std::string host;
    int index = 0;
    std::string gpu;

    auto operator<=>(const Device&) const = default;
  };

  /// `activity` is the share of the time in which kernels ran.
  void add(const Device& device, Watts power, double activity) {
    constexpr double idle = 0.01;
    constexpr double busy = 0.9;
    if (!power.positive() || (activity > idle && activity < busy)) return;
    const auto kind = activity >= busy ? MeasurementKind::busy_power : MeasurementKind::idle_power;
    samples_[{device, kind}].push_back({.power = power});
  }

  [[nodiscard]] std::vector<Measurement> measurements() const {
    std::vector<Measurement> all;
    for (const auto& [key, samples] : samples_) {
      const auto& [device, kind] = key;
      Measurement& taken = all.emplace_back(Measurement{.kind = kind, .device = device.index, .samples = samples});
      if (!device.host.empty()) taken.hosts = {device.host};
      if (!device.gpu.empty()) taken.gpus = {device.gpu};
    }
    return all;
  }

 private:
  std::map<std::pair<Device, MeasurementKind>, std::vector<Sample>> samples_;
};

}  // namespace gputwin::calibrate
