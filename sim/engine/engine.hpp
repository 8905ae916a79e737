#pragma once

#include <functional>
#include <memory>

#include "sim/engine/flow_network.hpp"

namespace gputwin::sim {

/// This is SimGrid, reduced to timers and flows. A process can have one in its life, so make it inside `run_isolated`.
class Engine {
 public:
  using Callback = std::function<void()>;

  explicit Engine(const FlowNetwork& network);
  Engine(const Engine&) = delete;
  Engine(Engine&&) = delete;
  Engine& operator=(const Engine&) = delete;
  Engine& operator=(Engine&&) = delete;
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

}  // namespace gputwin::sim
