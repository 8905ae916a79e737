#pragma once

#include <filesystem>
#include <vector>

#include "base/io/keys.hpp"
#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::traces {

/// Lists the keys of the `jobs` object that say how to read a trace. A reader looks only at those of its own format.
std::vector<KeyFacts> trace_keys();

/// `options` is the `jobs` object. Unless that names a format, the content decides.
JobEntries read_job_trace(const std::filesystem::path& path, const Field& options);

}  // namespace gputwin::traces
