#pragma once

#include "real/rank/rank.hpp"
#include "real/rank/workspace.hpp"

namespace gputwin::real {

/// Checks each size, then times it out of place, in fp32, back to back.
RankRecord run_collective(const Rank& rank, const CollectiveBenchmark& benchmark);

/// Makes the transfer in fp32, as nccl-tests does.
Transfer transfer_of(CollectiveOp op, Bytes size, const Communicator& group);
/// A small transfer runs many times over, as it would be lost in the ranks' unequal starts.
Seconds time_once(Device& device, Workspace& workspace, Communicator& group, const Transfer& transfer);

}  // namespace gputwin::real
