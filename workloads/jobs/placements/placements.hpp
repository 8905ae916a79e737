#pragma once

#include <memory>
#include <vector>

#include "workloads/jobs/scheduling/placement.hpp"

namespace gputwin::inline workloads {

std::unique_ptr<Placement> make_packed(const Site& site);
std::unique_ptr<Placement> make_random(const Site& site);
std::unique_ptr<Placement> make_fastest(const Site& site);
std::unique_ptr<Placement> make_pm_first(const Site& site);
std::unique_ptr<Placement> make_pal(const Site& site);
std::unique_ptr<Placement> make_fgd(const Site& site);

inline std::vector<PlacementEntry> built_in_placements() {
  return {
      {"packed", "The fullest node that holds the job, else one leaf, else the fewest nodes", make_packed},
      {.name = "random", .summary = "Any free GPUs", .make = make_random, .moves_every_round = true},
      {"fastest", "Packed, on the job's fastest type that has room", make_fastest},
      {"pm-first", "The GPUs measured fastest for the job's class, wherever they are", make_pm_first},
      {"pal", "As pm-first, but within a node where cross_node_penalty makes that faster", make_pal},
      {"fgd", "Where the least capacity becomes unusable to the typical job; for shares of GPUs", make_fgd},
  };
}

}  // namespace gputwin::inline workloads
