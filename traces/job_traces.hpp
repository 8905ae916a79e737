#pragma once

#include <cstdint>

#include "workloads/jobs/format/job_format.hpp"

namespace gputwin::traces {

/// The jobs of a `jobs` object that names a `trace`, whose format is detected, or says how to `generate` them.
JobEntries read_job_source(const Field& jobs, std::uint64_t seed);

}  // namespace gputwin::traces
