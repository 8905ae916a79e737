#pragma once

#include <cstddef>
#include <vector>

#include "real/device/device.hpp"

namespace gputwin::real {

/// The messages of a round are under way together. Peers are positions in the group.
struct Round {
  struct Send {
    int peer = 0;
    const std::byte* data = nullptr;
    std::size_t bytes = 0;
  };
  struct Receive {
    int peer = 0;
    std::byte* data = nullptr;
    std::size_t bytes = 0;
    /// Unless this is null, it is added to what arrives.
    const std::byte* terms = nullptr;
  };

  std::vector<Send> sends;
  std::vector<Receive> receives;
};

/// Gives one rank's part in a transfer, by the algorithms that the simulator assumes of NCCL: a ring, a chain to or
/// from a root, or direct sends. What a rank keeps of its own data is a message to itself.
std::vector<Round> rounds_of(const Transfer& transfer, int position, int size);

}  // namespace gputwin::real
