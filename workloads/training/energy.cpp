#include "workloads/training/energy.hpp"

namespace gputwin::inline workloads {

Joules gpu_energy(const GpuType& gpu, const OperatingPoint& point, const TimeSplit& time) {
  const Seconds at_full_draw = time.compute + time.exposed() * gpu.constants.transfer_power_share;
  return gpu.idle_power * time.total() + (point.busy_power - gpu.idle_power) * at_full_draw;
}

}  // namespace gputwin::inline workloads
