#pragma once

#include <string>

#include "formats/result.hpp"
#include "formats/scenario.hpp"

namespace gputwin::cli {

/// A result as people read it.
std::string summarize(const Result& result);
/// What does not fit comes first, then the workload, then the result.
std::string summarize(const Scenario& scenario, const Result& result);

/// The text is empty if nothing was assumed.
std::string assumed_text(const std::vector<std::string>& assumed);

}  // namespace gputwin::cli
