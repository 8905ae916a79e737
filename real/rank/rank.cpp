#include "real/rank/rank.hpp"

namespace gputwin::real {

std::vector<int> Rank::ranks_of_gpus() const {
  std::vector<int> ranks(scenario.cluster.gpus.size(), -1);
  for (int rank = 0; rank < std::ssize(task.placements); ++rank) ranks[task.placements[rank].gpu] = rank;
  return ranks;
}

Group Rank::everyone() const {
  Group ranks = ranks_of_gpus();
  std::erase(ranks, -1);
  return ranks;
}

Bytes Rank::available_memory() const {
  const bool shared = scenario.cluster.type_of(placement().gpu).architecture == Architecture::cpu;
  const Bytes own = device.free_memory() / (shared ? placement().neighbours : 1);
  // No rank allocates before all have looked.
  rendezvous.share("");
  return own;
}

}  // namespace gputwin::real
