#pragma once

#include <cstdint>

#include "base/io/schema.hpp"
#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::traces {

/// Draws Poisson arrivals from a mix of kinds of job, each with its sizes and lengths.
JobEntries generate_jobs(const Field& field, std::uint64_t seed);
Schema generator_schema();

}  // namespace gputwin::traces
