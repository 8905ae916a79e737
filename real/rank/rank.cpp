#include "real/rank/rank.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/io/quantity_text.hpp"
#include "base/transformed.hpp"
#include "real/device/numbers.hpp"
#include "real/failure.hpp"

namespace gputwin::real {
namespace {

std::size_t shares_of(CollectiveOp op, int ranks) {
  const bool cut =
      op == CollectiveOp::all_gather || op == CollectiveOp::reduce_scatter || op == CollectiveOp::all_to_all;
  return cut ? ranks : 1;
}

/// Gives the numbers that go into a checked transfer, and those that must come out.
class Answers {
 public:
  Answers(const Transfer& transfer, const Communicator& communicator)
      : transfer_(transfer),
        position_(communicator.position()),
        ranks_(communicator.size()),
        share_(transfer.elements / shares_of(transfer.op, ranks_)) {}

  /// An input is a whole number up to 8, so that a sum of 32 is exact even in bf16. In a large group the ranks take
  /// turns to add something.
  [[nodiscard]] float input(int position, std::size_t index) const {
    constexpr int most_terms = 32;
    const std::size_t turns = (ranks_ + most_terms - 1) / most_terms;
    if ((index + position) % turns != 0) return 0;
    const std::uint64_t mixed = (index + 1) * (2 * std::uint64_t{1} * position + 1) * 0x9E3779B97F4A7C15U;
    return static_cast<float>(1 + (mixed >> 61U));
  }

  /// Gives nothing where this rank is promised no result.
  [[nodiscard]] std::optional<float> output(std::size_t index) const {
    const auto owner = static_cast<int>(index / share_);
    switch (transfer_.op) {
      case CollectiveOp::all_reduce:
        return sum(index);
      case CollectiveOp::all_gather:
        return input(owner, index);
      case CollectiveOp::reduce_scatter:
        return owner == position_ ? std::optional(sum(index)) : std::nullopt;
      case CollectiveOp::broadcast:
        return input(0, index);
      case CollectiveOp::reduce:
        return position_ == 0 ? std::optional(sum(index)) : std::nullopt;
      case CollectiveOp::all_to_all:
        return input(owner, position_ * share_ + index % share_);
      case CollectiveOp::send_recv:
        break;
    }
    return transfer_.from ? std::optional(input(*transfer_.from, index)) : std::nullopt;
  }

  /// Gives the first elements of the stretches that are checked, each of which is `window()` long.
  [[nodiscard]] std::vector<std::size_t> windows() const {
    std::vector<std::size_t> starts;
    for (std::size_t first = 0; first < transfer_.elements; first += share_) {
      starts.push_back(first);
      if (window() < share_) starts.insert(starts.end(), {first + (share_ - window()) / 2, first + share_ - window()});
    }
    return starts;
  }
  [[nodiscard]] std::size_t window() const { return std::min<std::size_t>(share_, 4096); }

 private:
  [[nodiscard]] float sum(std::size_t index) const {
    float total = 0;
    for (int position = 0; position < ranks_; ++position) total += input(position, index);
    return total;
  }

  const Transfer& transfer_;
  int position_;
  int ranks_;
  std::size_t share_;
};

}  // namespace

std::vector<int> Rank::ranks_of_gpus() const {
  std::vector<int> ranks(scenario.cluster.gpus.size(), -1);
  for (int rank = 0; rank < std::ssize(task.placements); ++rank) ranks[task.placements[rank].gpu] = rank;
  return ranks;
}

Group Rank::everyone() const {
  Group ranks = ranks_of_gpus();
  std::erase(ranks, -1);
  return ranks;
}

Bytes Rank::available_memory() const {
  const bool shared = gpu_type().architecture == Architecture::cpu;
  const Bytes own = device.free_memory() / (shared ? placement().neighbours : 1);
  // No rank allocates before all have looked.
  rendezvous.share("");
  return own;
}

std::vector<Seconds> Rank::slowest_times(const std::vector<Seconds>& own) const {
  return slowest(transformed(rendezvous.share(encode(own)), decode<std::vector<Seconds>>));
}

Transfer sized_transfer(CollectiveOp op, Bytes bytes, Precision precision, int ranks) {
  // The ranks of a group may reach one size by different sums, and must still round it alike.
  constexpr double rounding_error = 1e-4;
  const std::size_t shares = shares_of(op, ranks);
  const double share = std::ceil(bytes / element_size(precision) / static_cast<double>(shares) - rounding_error);
  return {op, precision, static_cast<std::size_t>(std::clamp(share, 1.0, 1e15 / ranks)) * shares};
}

std::size_t bytes_in(const Transfer& transfer) { return transfer.elements * width_of(transfer.precision); }

Flight start_in(Workspace& workspace, Communicator& communicator, Transfer transfer) {
  transfer.in = workspace.input(bytes_in(transfer));
  transfer.out = workspace.output(bytes_in(transfer));
  return communicator.start(transfer);
}

void check_transfer(Device& device, Workspace& workspace, Communicator& communicator, Transfer transfer) {
  std::byte* in = workspace.input(bytes_in(transfer));
  transfer.in = in;
  transfer.out = workspace.output(bytes_in(transfer));
  const Answers answers(transfer, communicator);
  const std::size_t width = width_of(transfer.precision);
  std::vector<float> values(answers.window(), -1);
  std::vector<std::byte> bytes = encoded(values, transfer.precision);
  for (const std::size_t first : answers.windows()) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = answers.input(communicator.position(), first + i);
    device.upload(encoded(values, transfer.precision), in + first * width);
    device.upload(bytes, transfer.out + first * width);
  }
  device.await(communicator.start(transfer).end);
  for (const std::size_t first : answers.windows()) {
    device.download(transfer.out + first * width, bytes);
    values = decoded(bytes, transfer.precision);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto expected = answers.output(first + i);
      if (!expected || *expected == values[i]) continue;
      throw RunFailure(fmt::format(
          "{} of {} among {} ranks gave {} for element {}, where {} is right; check the links and the devices",
          name_of(transfer.op), to_text(Bytes(static_cast<double>(bytes_in(transfer)))), communicator.size(), values[i],
          first + i, *expected));
    }
  }
}

void start_together(Device& device, Workspace& workspace, Communicator* everyone) {
  device.await(device.mark());
  // The first barrier takes up the wait for late ranks, so that all leave the second at once.
  for (int barrier = 0; everyone != nullptr && barrier < 2; ++barrier) {
    device.await(start_in(workspace, *everyone, {CollectiveOp::all_reduce, Precision::fp32, 1}).end);
  }
  device.restart_clock();
}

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
