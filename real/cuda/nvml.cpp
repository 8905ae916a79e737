#include "real/cuda/nvml.hpp"

#include <dlfcn.h>

#include <array>

namespace gputwin::real {
namespace {

// These are the values of nvml.h, which the toolkit may lack.
constexpr int core_clock = 1;
constexpr int memory_clock = 2;
constexpr int die_sensor = 0;
/// The bits stand for the software power cap, the hardware slowdown, the two thermal slowdowns and the power brake.
constexpr unsigned long long power_or_heat = 0x4U | 0x8U | 0x20U | 0x40U | 0x80U;

}  // namespace

template <class... Arguments>
bool Nvml::call(const char* name, Arguments... arguments) const {
  void* function = library_ == nullptr ? nullptr : dlsym(library_, name);
  return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
}

Nvml::Nvml(const std::string& pci_bus_id)
    : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)), started_(call("nvmlInit_v2")) {
  if (!started_ || !call("nvmlDeviceGetHandleByPciBusId_v2", pci_bus_id.c_str(), &device_)) device_ = nullptr;
}

// The library stays loaded, as NCCL uses it too.
Nvml::~Nvml() {
  if (started_) call("nvmlShutdown");
}

Sensors Nvml::read() const {
  Sensors sensors;
  if (device_ == nullptr) return sensors;
  unsigned small = 0;
  unsigned long long large = 0;
  if (call("nvmlDeviceGetPowerUsage", device_, &small)) sensors.power = Watts(small / 1e3);
  if (call("nvmlDeviceGetTotalEnergyConsumption", device_, &large))
    sensors.energy = Joules(static_cast<double>(large) / 1e3);
  if (call("nvmlDeviceGetClockInfo", device_, core_clock, &small)) sensors.core_mhz = static_cast<int>(small);
  if (call("nvmlDeviceGetClockInfo", device_, memory_clock, &small)) sensors.memory_mhz = static_cast<int>(small);
  if (call("nvmlDeviceGetTemperature", device_, die_sensor, &small)) sensors.celsius = static_cast<int>(small);
  if (call("nvmlDeviceGetCurrentClocksEventReasons", device_, &large) ||
      call("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &large)) {
    sensors.throttled = (large & power_or_heat) != 0;
  }
  return sensors;
}

std::string Nvml::driver_version() const {
  std::array<char, 96> text{};
  return started_ && call("nvmlSystemGetDriverVersion", text.data(), static_cast<unsigned>(text.size())) ? text.data()
                                                                                                         : "";
}

}  // namespace gputwin::real
