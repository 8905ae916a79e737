#include "sim/engine/flow_network.hpp"

#include <algorithm>
#include <cmath>

namespace gputwin::sim {
namespace {

double units_in(double weight, double unit) { return std::max(1.0, std::ceil(weight / unit - 1e-6)); }

/// Gives the largest unit that wastes next to nothing. SimGrid's cost grows with the units in a weight, so they are
/// bounded.
double unit_for(const std::vector<double>& weights) {
  constexpr double tolerance = 1e-3;
  constexpr double most_units = 4096;
  const auto [lightest, heaviest] = std::ranges::minmax(weights);
  for (int parts = 1; heaviest / lightest * parts <= most_units; ++parts) {
    const double unit = lightest / parts;
    const auto fits = [&](double weight) { return units_in(weight, unit) * unit <= weight * (1 + tolerance); };
    if (std::ranges::all_of(weights, fits)) return unit;
  }
  return heaviest / most_units;
}

}  // namespace

FlowNetwork with_whole_weights(FlowNetwork network) {
  std::vector<std::vector<double>> weights(network.capacities.size());
  for (const auto& route : network.routes) {
    for (const LinkLoad& load : route) weights[load.link].push_back(load.weight);
  }
  std::vector<double> units(weights.size(), 1);
  for (std::size_t link = 0; link < weights.size(); ++link) {
    if (!weights[link].empty()) units[link] = unit_for(weights[link]);
    network.capacities[link] = network.capacities[link] / units[link];
  }
  for (auto& route : network.routes) {
    for (LinkLoad& load : route) load.weight = units_in(load.weight, units[load.link]);
  }
  return network;
}

}  // namespace gputwin::sim
