#include "sim/engine/rate_solver.hpp"

#include <algorithm>
#include <optional>

#include "sim/engine/engine.hpp"

namespace gputwin::sim {
namespace {

std::string question_about(const FlowNetwork& network, const std::vector<Bandwidth>& limits) {
  std::string bytes;
  pack(bytes, network.capacities);
  pack(bytes, limits);
  for (const auto& route : network.routes) {
    pack(bytes, route.size());
    // The members go one by one, as the padding between them would make equal questions differ.
    for (const LinkLoad& load : route) {
      pack(bytes, load.link);
      pack(bytes, load.weight);
    }
  }
  return bytes;
}

std::string answer_with(Engine& engine, std::string_view question) {
  FlowNetwork network;
  std::vector<Bandwidth> limits;
  unpack(question, network.capacities);
  unpack(question, limits);
  network.routes.resize(limits.size());
  for (auto& route : network.routes) {
    std::size_t size = 0;
    unpack(question, size);
    route.resize(size);
    for (LinkLoad& load : route) {
      unpack(question, load.link);
      unpack(question, load.weight);
    }
  }
  std::string bytes;
  pack(bytes, engine.steady_rates(network, limits));
  return bytes;
}

}  // namespace

std::vector<Bandwidth> RateSolver::rates(const FlowNetwork& network, const std::vector<Bandwidth>& limits) {
  constexpr std::size_t fewest_links = 64;
  constexpr std::size_t most_answers = 4096;
  if (network.capacities.size() > links_) {
    // SimGrid takes no new link once it runs.
    links_ = std::max(fewest_links, 2 * network.capacities.size());
    std::optional<Engine> engine;
    server_ = std::make_unique<IsolatedServer>([&](std::string_view question) {
      // This runs in the child, which has its own copy of `engine`.
      if (!engine) engine.emplace(FlowNetwork{std::vector(links_, Bandwidth(1))});
      return answer_with(*engine, question);
    });
  }
  if (answers_.size() >= most_answers) answers_.clear();
  const auto [known, is_new] = answers_.try_emplace(question_about(network, limits));
  if (is_new) known->second = server_->ask(known->first);
  std::string_view bytes = known->second;
  std::vector<Bandwidth> found;
  unpack(bytes, found);
  return found;
}

}  // namespace gputwin::sim
