#pragma once

#include <vector>

#include "formats/scenario.hpp"
#include "real/device/device.hpp"
#include "real/rank/workspace.hpp"
#include "real/session/heartbeat.hpp"
#include "real/session/messages.hpp"
#include "real/session/rendezvous.hpp"

namespace gputwin::real {

struct Rank {
  const Task& task;
  const Scenario& scenario;
  Device& device;
  Rendezvous& rendezvous;
  Heartbeat& heartbeat;

  [[nodiscard]] const RankPlacement& placement() const { return task.placements[task.rank]; }
  [[nodiscard]] const GpuType& gpu_type() const { return scenario.cluster.type_of(placement().gpu); }
  /// Gives the rank that plays each GPU of the cluster, or -1.
  [[nodiscard]] std::vector<int> ranks_of_gpus() const;
  /// Gives every rank, in the order of their GPUs.
  [[nodiscard]] Group everyone() const;
  /// Gives this rank's part of the device's free memory, since CPU ranks share their host's. All ranks call it
  /// together.
  [[nodiscard]] Bytes available_memory() const;
  /// All ranks call this together with their own repeats. It gives the time of the slowest rank in each.
  [[nodiscard]] std::vector<Seconds> slowest_times(const std::vector<Seconds>& own) const;
};

/// Checks each size of the collective, then times it out of place, in fp32, back to back.
RankRecord run_collective(const Rank& rank, const CollectiveBenchmark& benchmark);

/// Makes the transfer in fp32, as nccl-tests does.
Transfer transfer_of(CollectiveOp op, Bytes size, const Communicator& group);
/// A small transfer runs many times over, as it would be lost in the ranks' unequal starts.
Seconds time_once(Device& device, Workspace& workspace, Communicator& group, const Transfer& transfer);

/// Compiles the plan as the simulator does, checks this rank's transfers, and times its steps.
RankRecord run_training(const Rank& rank, const Training& training);

/// Runs every kind of kernel in every precision that the device has, and compares the results with the host's own
/// arithmetic. Returns how many it ran, and throws at the first that is wrong.
int self_test(Device& device);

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
