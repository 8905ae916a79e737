#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "real/rank/rank.hpp"
#include "real/rank/transfers.hpp"

namespace gputwin::real {

Transfer transfer_of(CollectiveOp op, Bytes size, const Communicator& group) {
  Transfer transfer = sized_transfer(op, size, Precision::fp32, group.size());
  if (op == CollectiveOp::send_recv) {
    transfer.to = (group.position() + 1) % group.size();
    transfer.from = (group.position() + group.size() - 1) % group.size();
  }
  return transfer;
}

Seconds time_once(Device& device, Workspace& workspace, Communicator& group, const Transfer& transfer) {
  const auto laps =
      static_cast<int>(std::clamp(mebibytes(64).value() / static_cast<double>(bytes_in(transfer)), 1.0, 20.0));
  start_together(device, workspace, &group);
  const Flight first = start_in(workspace, group, transfer);
  Mark end = first.end;
  for (int lap = 1; lap < laps; ++lap) end = start_in(workspace, group, transfer).end;
  device.await(end);
  return (device.time_of(end) - device.time_of(first.begin)) / laps;
}

RankRecord run_collective(const Rank& rank, const CollectiveBenchmark& benchmark) {
  rank.heartbeat.begin("connecting");
  Communicator& group = *rank.device.connect({rank.everyone()}, rank.rendezvous).front();
  const std::size_t largest = bytes_in(transfer_of(benchmark.op, std::ranges::max(benchmark.sizes), group));
  Workspace workspace(rank.device, {largest, largest}, rank.available_memory());
  workspace.randomize(Precision::fp32, rank.scenario.seed + rank.task.rank);
  RankRecord record{.allocated = workspace.size()};
  for (const Bytes size : benchmark.sizes) {
    rank.heartbeat.begin(fmt::format("running {} of {}", name_of(benchmark.op), to_text(size)));
    const Transfer transfer = transfer_of(benchmark.op, size, group);
    check_transfer(rank.device, workspace, group, transfer);
    ++record.checked_transfers;
    std::vector<Seconds>& times = record.times.emplace_back();
    for (std::int64_t repeat = -rank.task.repetition.warm_up; repeat < rank.task.repetition.repeats; ++repeat) {
      const Seconds time = time_once(rank.device, workspace, group, transfer);
      if (repeat >= 0) times.push_back(time);
    }
    record.log.transfers.push_back({.op = benchmark.op, .bytes = Bytes(static_cast<double>(bytes_in(transfer)))});
  }
  return record;
}

}  // namespace gputwin::real
