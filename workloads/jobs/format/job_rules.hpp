#pragma once

#include <vector>

#include "base/io/schema.hpp"
#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::inline workloads {

/// Applies a list of rules in order. They add what a trace lacks.
void apply_job_rules(const Field& rules, std::vector<JobEntry>& entries);
/// Says whether one of the rules sets `gpus` to 0.
bool some_rule_denies_gpus(const Field& rules);
Schema job_rule_schema();

/// Replaces a site's names of GPUs by known ones.
void apply_gpu_aliases(const Field& aliases, const Cluster& cluster, std::vector<JobEntry>& entries);

}  // namespace gputwin::inline workloads
