#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/process/isolation.hpp"
#include "sim/engine/flow_network.hpp"

namespace gputwin::sim {

/// Has SimGrid share links among lasting flows. The engine lives in a child process, started at the first question,
/// so the caller stays free to fork other simulations.
class RateSolver {
 public:
  /// Does what `Engine::steady_rates` does, for a network of any size.
  std::vector<Bandwidth> rates(const FlowNetwork& network, const std::vector<Bandwidth>& limits);

 private:
  std::unique_ptr<IsolatedServer> server_;
  std::size_t links_ = 0;
  /// The same neighbours meet again and again.
  std::unordered_map<std::string, std::string> answers_;
};

}  // namespace gputwin::sim
