#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/io/environment.hpp"
#include "formats/scenario.hpp"
#include "hardware/gpu.hpp"
#include "real/device/device.hpp"
#include "real/options.hpp"
#include "real/session/rank_placement.hpp"

namespace gputwin::real {

/// Throws MissingComponent if the program was not built.
std::filesystem::path rank_program(BackendKind backend);

std::vector<DeviceInfo> list_devices(BackendKind backend, Seconds timeout);

/// Gives the OpenBLAS kernels that a CPU type's name asks for, such as Nehalem for `cpu-nehalem`, or "" for the
/// default.
std::string blas_core_of(const GpuType& type);

Environment environment_for(BackendKind backend, const GpuType& type);

/// Each throws an InputError, which `place` begins, unless the scenario's type is what is there.
void check_backend_suits(BackendKind backend, const GpuType& type, const std::string& place);
void check_device_is(const DeviceInfo& device, const GpuType& type, const std::string& place);

// These checks come before any rank starts or any memory is allocated.

/// Checks that the back end can run the scenario's devices and workload, and that the plan fits in their memory.
void check_scenario(const Scenario& scenario, const Options& options);
/// Also checks that this machine alone has the devices, and returns each rank's placement.
std::vector<RankPlacement> check_this_machine(const Scenario& scenario, const Options& options);
/// `hosts` names each rank's host.
std::vector<RankPlacement> placements_for(const Scenario& scenario, const Options& options,
                                          const std::vector<std::string>& hosts);

/// Says why the program does not fit in its GPUs' memory by the simulator's account, or gives "" if it fits.
std::string memory_shortage(const Training& training, const Cluster& cluster);

}  // namespace gputwin::real
