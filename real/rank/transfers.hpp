#pragma once

#include "real/rank/workspace.hpp"

namespace gputwin::real {

/// Gives a transfer of at least `bytes`, in whole elements and equal shares. It has no memory and no peers yet.
Transfer sized_transfer(CollectiveOp op, Bytes bytes, Precision precision, int ranks);
std::size_t bytes_in(const Transfer& transfer);

/// Gives the transfer its memory, and starts it.
Flight start_in(Workspace& workspace, Communicator& communicator, Transfer transfer);

/// Runs the transfer once on known numbers, and throws if this rank's result is wrong. Long shares are checked at
/// their two ends and their middle. It overwrites some of the workspace's random numbers.
void check_transfer(Device& device, Workspace& workspace, Communicator& communicator, Transfer transfer);

/// Returns once every rank has come, with the device's clock at zero. `everyone` is null for a rank that is alone.
void start_together(Device& device, Workspace& workspace, Communicator* everyone);

}  // namespace gputwin::real
