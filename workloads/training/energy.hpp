#pragma once

#include "hardware/cost/power.hpp"
#include "workloads/training/training_result.hpp"

namespace gputwin::inline workloads {

Joules gpu_energy(const GpuType& gpu, const OperatingPoint& point, const TimeSplit& time);

}  // namespace gputwin::inline workloads
