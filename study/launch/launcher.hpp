#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "hardware/framework.hpp"

namespace gputwin::study {

/// Software that a plan can be handed to.
enum class Launcher : std::uint8_t { megatron, deepspeed, torchrun };
inline constexpr auto launcher_names = std::to_array<std::string_view>({"megatron", "deepspeed", "torchrun"});
constexpr const auto& names_of(Launcher /*kind*/) { return launcher_names; }

std::optional<Launcher> launcher_of(const Framework& framework);

}  // namespace gputwin::study
