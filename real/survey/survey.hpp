#pragma once

#include <filesystem>
#include <vector>

#include "hardware/measurement.hpp"
#include "real/rank/rank.hpp"

namespace gputwin::real {

/// Measures this rank's device and its links. Each measurement is left in the task's survey folder as it is made.
RankRecord run_survey(const Rank& rank);

/// Gives all that each rank has left there so far.
std::vector<std::vector<Measurement>> collect_survey(const std::filesystem::path& folder, int ranks);

std::filesystem::path survey_file(const std::filesystem::path& folder, int rank);

}  // namespace gputwin::real
