#pragma once

#include <string>
#include <vector>

#include "real/rank/rank.hpp"

namespace gputwin::real {

/// Gives the ranks of each host, with the hosts in the order of their first ranks.
std::vector<Group> by_host(const std::vector<RankPlacement>& placements);

/// Gives the groups whose collectives a survey times, with everyone first. Each kind of GPU gets groups of its own,
/// since a mixed one does not tell which kind held it back. `gpus` names the GPU of each rank.
std::vector<Group> survey_groups(const std::vector<Group>& hosts, const std::vector<std::string>& gpus, bool quick);

}  // namespace gputwin::real
