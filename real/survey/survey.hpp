#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hardware/measurement.hpp"
#include "real/rank/rank.hpp"

namespace gputwin::real {

/// Measures this rank's device and its links. Each measurement is left in the task's survey folder as it is made.
RankRecord run_survey(const Rank& rank);

/// Gives all that each rank has left there so far.
std::vector<std::vector<Measurement>> collect_survey(const std::filesystem::path& folder, int ranks);

std::filesystem::path survey_file(const std::filesystem::path& folder, int rank);

/// Gives the ranks of each host, with the hosts in the order of their first ranks.
std::vector<Group> by_host(const std::vector<RankPlacement>& placements);

/// Gives the groups whose collectives a survey times, with everyone first. Each kind of GPU gets groups of its own,
/// since a mixed one does not tell which kind held it back. `gpus` names the GPU of each rank.
std::vector<Group> survey_groups(const std::vector<Group>& hosts, const std::vector<std::string>& gpus, bool quick);

}  // namespace gputwin::real
