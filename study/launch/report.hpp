#pragma once

#include <string>
#include <vector>

#include "base/io/files.hpp"
#include "base/io/json.hpp"
#include "formats/scenario.hpp"

namespace gputwin::study {

// Each of these takes a training scenario with its plan, and tells how to start it under the scenario's framework.

/// Gives the value of a plan's key `launch`.
Json write_launch(const Scenario& scenario);
/// Gives plain lines for people, without a heading. Where the framework cannot run the plan, one line says why.
std::string launch_text(const Scenario& scenario);
/// Gives the files that `plan --out` saves. There are none where the framework cannot run the plan.
std::vector<OutputFile> launch_files(const Scenario& scenario);

/// Lists every name that `launch_files` may give.
std::vector<std::string> launch_file_names();

}  // namespace gputwin::study
