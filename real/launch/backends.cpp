#include "real/launch/backends.hpp"

#include <fmt/format.h>

#include <array>

#include "base/io/quantity_text.hpp"
#include "base/io/temporary_folder.hpp"
#include "base/process/process_tree.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "real/failure.hpp"
#include "real/session/messages.hpp"
#include "real/session/rendezvous.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;

fs::path rank_program(BackendKind backend) {
  fs::path program = program_beside(fmt::format("gputwin-rank-{}", name_of(backend)));
  if (fs::exists(program)) return program;
  throw MissingComponent(
      backend == BackendKind::cpu
          ? "the CPU back end was not built; scripts/build-real installs OpenBLAS and Open MPI, and builds it"
          : "the CUDA back end was not built; install CUDA 12 or later and NCCL (CUDA_HOME and NCCL_ROOT "
            "say where they are) and run scripts/build-real, or use --backend cpu");
}

std::vector<DeviceInfo> list_devices(BackendKind backend, Seconds timeout) {
  const fs::path program = rank_program(backend);
  const TemporaryFolder folder;
  const fs::path scratch = folder.path() / "devices";
  ProcessTree probe({.words = {program, "devices"}, .log = scratch, .environment = environment_for(backend, {})});
  const auto ending = probe.wait(timeout);
  const std::string answer(trimmed(read_if_present(scratch).value_or("")));
  if (!ending)
    throw RunFailure(fmt::format("the devices did not answer within {}; check the driver", to_text(timeout)));
  // Libraries may print before the answer, which is the last line.
  const std::string last_line = answer.substr(answer.rfind('\n') + 1);
  if (ending->succeeded()) return decode<std::vector<DeviceInfo>>(last_line);
  if (ending->status == exit_status::missing_component) throw MissingComponent(last_line);
  throw MissingComponent(fmt::format("{} {} ({}); mend that{}", program.string(), ending->text(),
                                     printable(last_line, 300),
                                     backend == BackendKind::cuda ? ", or use --backend cpu" : ""));
}

std::string blas_core_of(const GpuType& type) {
  constexpr auto cores =
      std::to_array<std::string_view>({"Prescott", "Core2", "Nehalem", "Sandybridge", "Haswell", "Zen", "SkylakeX",
                                       "Cooperlake", "ARMV8", "CortexA57", "NeoverseN1"});
  for (const std::string_view core : cores) {
    if (lower_case(type.name).ends_with("-" + lower_case(core))) return std::string(core);
  }
  return "";
}

Environment environment_for(BackendKind backend, const GpuType& type) {
  if (backend == BackendKind::cuda) {
    // Slots count as nvidia-smi does. Streams that shared a hardware queue could make transfers wait for each other.
    return {{"CUDA_DEVICE_ORDER", environment_variable("CUDA_DEVICE_ORDER").value_or("PCI_BUS_ID")},
            {"CUDA_DEVICE_MAX_CONNECTIONS", "32"}};
  }
  Environment environment{{"OPENBLAS_NUM_THREADS", "1"}};
  if (const std::string core = blas_core_of(type); !core.empty()) environment["OPENBLAS_CORETYPE"] = core;
  return environment;
}

void check_backend_suits(BackendKind backend, const GpuType& type, const std::string& place) {
  if ((type.architecture == Architecture::cpu) == (backend == BackendKind::cpu)) return;
  throw InputError(
      backend == BackendKind::cuda
          ? fmt::format("{} is a CPU core; use --backend cpu", place)
          : fmt::format(
                R"({} is the GPU {}, and --backend cpu runs CPU cores; set its "gpu" to "cpu" and the precision to fp32)",
                place, printable(type.name)));
}

void check_device_is(const DeviceInfo& device, const GpuType& type, const std::string& place) {
  if (type.architecture == Architecture::cpu) {
    const std::string wanted = blas_core_of(type);
    const auto core = device.software.find("openblas_core");
    if (wanted.empty() || core == device.software.end() || lower_case(core->second) == lower_case(wanted)) return;
    throw InputError(
        fmt::format("{} asks for OpenBLAS's {} kernels and got its {} ones; name a core that this OpenBLAS has", place,
                    wanted, core->second));
  }
  const GpuType* known = catalogue::find_gpu(device.name);
  if (device.name == type.name || (known != nullptr && (known->name == type.name || known->name == type.base))) return;
  const std::string replacement = known != nullptr
                                      ? fmt::format(R"("{}")", known->name)
                                      : fmt::format(R"({{"base": "{}", "name": "{}"}}, with its own figures)",
                                                    type.base.empty() ? printable(type.name) : type.base, device.name);
  throw InputError(
      fmt::format(R"({} is {} in the scenario, and the device is {}; run on that hardware, or set its "gpu" to {})",
                  place, printable(type.name), device.name, replacement));
}

}  // namespace gputwin::real
