#pragma once

#include <filesystem>
#include <vector>

#include "formats/scenario.hpp"
#include "study/validation/verdict.hpp"

namespace gputwin::study {

Verdict validate(const Scenario& scenario, Seconds step_time);

/// `measured` is a folder that `real` wrote, nccl-tests logs, or PyTorch profiler traces or their folder.
Verdict validate(const Scenario& scenario, const std::vector<std::filesystem::path>& measured);

}  // namespace gputwin::study
