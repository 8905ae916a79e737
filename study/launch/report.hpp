#pragma once

#include <string>
#include <vector>

#include "base/io/files.hpp"
#include "base/io/json.hpp"
#include "formats/scenario.hpp"

namespace gputwin::study {

// Each of these takes a training scenario with its plan, and tells how to start it under the scenario's framework.

/// The value of a plan's key `launch`.
Json write_launch(const Scenario& scenario);
/// Plain lines for people, without a heading. Where the framework cannot run the plan, one line says why.
std::string launch_text(const Scenario& scenario);
/// The files that `plan --out` saves; none where the framework cannot run the plan.
std::vector<OutputFile> launch_files(const Scenario& scenario);

/// Every name that `launch_files` may give.
std::vector<std::string> launch_file_names();

}  // namespace gputwin::study
