#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/io/environment.hpp"
#include "hardware/gpu.hpp"
#include "real/device/device.hpp"
#include "real/options.hpp"

namespace gputwin::real {

/// Throws MissingComponent if the program was not built.
std::filesystem::path rank_program(BackendKind backend);

/// Asks the rank program for this machine's devices.
std::vector<DeviceInfo> list_devices(BackendKind backend, Seconds timeout);

/// Gives the OpenBLAS kernels that a CPU type's name asks for, such as Nehalem for `cpu-nehalem`, or "" for the
/// default.
std::string blas_core_of(const GpuType& type);

/// Gives the variables that a process needs to play a device of this type.
Environment environment_for(BackendKind backend, const GpuType& type);

/// Each throws an InputError, which `place` begins, unless the scenario's type is what is there.
void check_backend_suits(BackendKind backend, const GpuType& type, const std::string& place);
void check_device_is(const DeviceInfo& device, const GpuType& type, const std::string& place);

}  // namespace gputwin::real
