#pragma once

#include <string>

#include "real/device/device.hpp"

namespace gputwin::real {

/// Reads one GPU's sensors. The library comes with the driver and not with the toolkit, so it is loaded at run time;
/// without it every reading is absent. Nothing here changes a setting.
class Nvml : Pinned {
 public:
  explicit Nvml(const std::string& pci_bus_id);
  ~Nvml();

  [[nodiscard]] Sensors read() const;
  /// Gives "" if it is unknown.
  [[nodiscard]] std::string driver_version() const;

 private:
  /// Gives false if the function is missing or fails.
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const;

  void* library_;
  bool started_;
  void* device_ = nullptr;
};

}  // namespace gputwin::real
