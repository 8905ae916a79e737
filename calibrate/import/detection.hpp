#pragma once

#include "calibrate/import/findings.hpp"
#include "calibrate/import/tool_output.hpp"

namespace gputwin::calibrate {

enum class Source : std::uint8_t { slurm, tool, unknown };

Source source_of(const ToolOutput& output);

/// Reads what the tools printed, in a file that is none of Slurm's. A job's log may hold the output of several.
/// Throws FailedRun where the file holds no results, and InputError where it holds some that cannot be read.
Findings read_tool_output(const ToolOutput& output, const ImportHints& hints);

}  // namespace gputwin::calibrate
