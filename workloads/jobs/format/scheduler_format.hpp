#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/jobs/job.hpp"

namespace gputwin::inline workloads {

/// The names of the policy and the placement are left to the registry that knows them.
Scheduler read_scheduler(const Field& field);
Json write_scheduler(const Scheduler& scheduler);
Schema scheduler_schema();

}  // namespace gputwin::inline workloads
