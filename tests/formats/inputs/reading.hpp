#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/support.hpp"

namespace gputwin {

inline constexpr std::string_view job_scenario = R"({"cluster": {"nodes": [{"gpu": "V100", "gpus": 8}]}, "jobs": {}})";

/// Saves the bytes as saved.txt, names that in the scenario's `key`, and reads the scenario.
Scenario scenario_with_file(std::string_view scenario, std::string_view key, std::string_view bytes,
                            std::vector<std::string> overrides = {});
std::vector<Job> jobs_in(std::string_view trace);
std::string trace_refusal(std::string_view trace);
std::string repeated(std::string_view text, std::size_t times);

}  // namespace gputwin
