#include "sim/training/folding.hpp"

#include <bit>
#include <map>
#include <numeric>
#include <unordered_map>

namespace gputwin::sim {
namespace {

using Fingerprints = std::vector<Fingerprint>;

Partition partition_by(const Fingerprints& fingerprints) {
  Partition partition;
  std::unordered_map<Fingerprint, int> classes;
  for (const Fingerprint fingerprint : fingerprints) {
    const auto [known, is_new] = classes.try_emplace(fingerprint, partition.classes());
    if (is_new) partition.representatives.push_back(static_cast<int>(partition.class_of.size()));
    partition.class_of.push_back(known->second);
  }
  return partition;
}

Partition singletons(std::size_t count) {
  std::vector<int> members(count);
  std::iota(members.begin(), members.end(), 0);
  return {members, members};
}

struct Colouring {
  Fingerprints workers;
  Fingerprints channels;
  Fingerprints links;
};

/// Adds to each fingerprint those of its neighbours. A sum ignores their order and keeps their number.
Colouring refined(const Colouring& old, const Program& program, const FlowNetwork& network) {
  Colouring next = old;
  for (Fingerprints* part : {&next.workers, &next.channels, &next.links}) {
    for (Fingerprint& fingerprint : *part) fingerprint = mixed(fingerprint, 0);
  }
  for (std::size_t worker = 0; worker < program.workers.size(); ++worker) {
    const std::vector<int>& channels = program.workers[worker].channels;
    for (std::size_t slot = 0; slot < channels.size(); ++slot) {
      if (channels[slot] == Worker::no_channel) continue;
      next.workers[worker] += mixed(old.channels[channels[slot]], slot);
      next.channels[channels[slot]] += mixed(old.workers[worker], slot);
    }
  }
  for (std::size_t channel = 0; channel < network.routes.size(); ++channel) {
    for (const LinkLoad& load : network.routes[channel]) {
      next.channels[channel] += mixed_real(old.links[load.link], load.weight);
      next.links[load.link] += mixed_real(old.channels[channel], load.weight);
    }
  }
  return next;
}

}  // namespace

/// The bits are scrambled by the finaliser of SplitMix64 (Steele et al. 2014).
Fingerprint mixed(Fingerprint seed, std::uint64_t value) {
  const auto scrambled = [](std::uint64_t bits) {
    bits += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  };
  return scrambled(scrambled(seed) + value);
}

Fingerprint mixed_real(Fingerprint seed, double value) { return mixed(seed, std::bit_cast<std::uint64_t>(value)); }

Folding fold(const Program& program, const FlowNetwork& network, Fingerprints workers, Fingerprints channels) {
  Colouring colouring{std::move(workers), std::move(channels)};
  for (const Bandwidth capacity : network.capacities) colouring.links.push_back(mixed_real(0, capacity.value()));
  int known = 0;
  for (;;) {
    Folding folding{partition_by(colouring.workers), partition_by(colouring.channels), partition_by(colouring.links)};
    const int classes = folding.workers.classes() + folding.channels.classes() + folding.links.classes();
    if (classes == known) return folding;
    known = classes;
    colouring = refined(colouring, program, network);
  }
}

Folding unfolded(const Program& program, const FlowNetwork& network) {
  return {singletons(program.workers.size()), singletons(program.channels.size()),
          singletons(network.capacities.size())};
}

FlowNetwork folded_network(const FlowNetwork& network, const Folding& folding) {
  FlowNetwork folded;
  for (const int link : folding.links.representatives) folded.capacities.push_back(network.capacities[link]);
  std::vector<std::map<int, double>> weights(folding.channels.classes());
  for (std::size_t channel = 0; channel < network.routes.size(); ++channel) {
    for (const LinkLoad& load : network.routes[channel]) {
      const int link_class = folding.links.class_of[load.link];
      if (folding.links.representatives[link_class] != load.link) continue;
      weights[folding.channels.class_of[channel]][link_class] += load.weight;
    }
  }
  for (const auto& by_link : weights) {
    auto& route = folded.routes.emplace_back();
    for (const auto& [link, weight] : by_link) route.push_back({link, weight});
  }
  return folded;
}

}  // namespace gputwin::sim
