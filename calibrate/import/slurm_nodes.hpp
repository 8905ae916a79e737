#pragma once

#include <vector>

#include "calibrate/import/findings.hpp"
#include "calibrate/import/slurm_lines.hpp"

namespace gputwin::calibrate {

/// Adds this many GPUs of one of Slurm's types to a node, unless the type is a MIG slice.
void add_slurm_gpus(const SlurmLine& record, std::string_view type, int count, NodeFacts& node);

/// Tells whether the record is of slurm.conf's nodes, their sets, their states or their partitions.
bool describes_slurm_nodes(const SlurmLine& record);

/// Reads those records, with each list of `by_file` in the order of its lines.
void read_slurm_nodes(const std::vector<std::vector<SlurmLine>>& by_file, HostLists& lists, Findings& findings);

}  // namespace gputwin::calibrate
