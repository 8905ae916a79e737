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
  const bool shared = gpu_type().architecture == Architecture::cpu;
  const Bytes own = device.free_memory() / (shared ? placement().neighbours : 1);
  // No rank allocates before all have looked.
  rendezvous.share("");
  return own;
}

std::vector<Seconds> Rank::slowest_times(const std::vector<Seconds>& own) const {
  std::vector<std::vector<Seconds>> by_rank;
  for (const std::string& text : rendezvous.share(encode(own))) by_rank.push_back(decode<std::vector<Seconds>>(text));
  return slowest(by_rank);
}

}  // namespace gputwin::real
