#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/pinned.hpp"
#include "base/process/isolation.hpp"
#include "sim/engine/flow_network.hpp"

namespace gputwin::sim {

/// This is SimGrid, reduced to timers and flows. A process can have one in its life, so make it inside `run_isolated`.
class Engine : Pinned {
 public:
  using Callback = std::function<void()>;

  explicit Engine(const FlowNetwork& network);
  ~Engine();

  [[nodiscard]] Seconds now() const;
  void after(Seconds delay, Callback callback);
  /// `limit` must be finite if the route has no links.
  void start_flow(int route, Bytes bytes, Bandwidth limit, Callback on_arrival);
  /// Runs until no timer or flow is left.
  void run();
  /// Gives the rate of a flow on each route, when all run at once and each within its limit. The network takes the
  /// place of the engine's own, and may have no more links. Every route must cross one.
  std::vector<Bandwidth> steady_rates(const FlowNetwork& network, const std::vector<Bandwidth>& limits);

 private:
  class Platform;
  std::unique_ptr<Platform> platform_;
};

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
