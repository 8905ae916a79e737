#include "study/launch/launcher.hpp"

namespace gputwin::study {

std::optional<Launcher> launcher_of(const Framework& framework) {
  if (framework.name.starts_with("megatron")) return Launcher::megatron;
  if (framework.name == "deepspeed") return Launcher::deepspeed;
  if (framework.name == "ddp" || framework.name == "fsdp") return Launcher::torchrun;
  return std::nullopt;
}

}  // namespace gputwin::study
