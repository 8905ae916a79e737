#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/process/isolation.hpp"
#include "sim/engine/engine.hpp"
#include "sim/replay/replay_model.hpp"

namespace gputwin::sim {
namespace {

/// Only a flow's end depends on what else goes on, so everything up to the next flows is worked out at once.
class TracePlayer {
 public:
  explicit TracePlayer(const ReplayModel& model)
      : model_(model),
        engine_(model.network),
        played_(model.tasks.size()),
        awaited_(model.tasks.size()),
        followers_(model.tasks.size()),
        transfers_(model.transfers.size()) {
    for (int task = 0; task < std::ssize(model.tasks); ++task) {
      const ReplayModel::PlayedRank& played_rank = model.played_ranks[model.tasks[task].played_rank];
      played_[task].start = played_rank.offset;
      for (const TracedOp::Link& link : model.op_of(task).after) {
        if (link.op == TracedOp::Link::trace_start) {
          played_[task].start = std::max(played_[task].start, played_rank.offset + link.delay);
        } else {
          followers_[played_rank.first_task + link.op].push_back({task, link.delay});
          ++awaited_[task];
        }
      }
      if (awaited_[task] == 0) ready_.push_back(task);
    }
  }

  std::vector<PlayedTask> run() {
    engine_.after({}, [this] { play_ready_tasks(); });
    engine_.run();
    return std::move(played_);
  }

 private:
  struct TransferState {
    std::vector<int> arrived;
    int last_arrival = PlayedTask::none;
    std::optional<Seconds> end;
  };

  void play_ready_tasks() {
    while (!ready_.empty()) {
      const int task = ready_.back();
      ready_.pop_back();
      if (const std::optional<int> transfer = model_.tasks[task].transfer) {
        arrive(task, *transfer);
      } else {
        finish(task, played_[task].start + model_.tasks[task].duration);
      }
    }
  }

  void finish(int task, Seconds end) {
    played_[task].end = end;
    for (const auto& [follower, delay] : followers_[task]) {
      if (end + delay >= played_[follower].start) {
        played_[follower].start = end + delay;
        played_[follower].cause = task;
      }
      --awaited_[follower];
      if (awaited_[follower] == 0) ready_.push_back(follower);
    }
  }

  void arrive(int task, int index) {
    const ReplayModel::Transfer& transfer = model_.transfers[index];
    TransferState& state = transfers_[index];
    if (state.end) {
      leave(task, *state.end, state.last_arrival);
      return;
    }
    state.arrived.push_back(task);
    if (transfer.sender ? task != *transfer.sender : state.arrived.size() < transfer.tasks.size()) return;
    state.last_arrival = transfer.sender.value_or(
        std::ranges::max(state.arrived, {}, [this](int other) { return played_[other].start; }));
    const Seconds flow_start = played_[state.last_arrival].start + transfer.kept + transfer.latency;
    if (!transfer.flow_time.positive() || model_.network.routes[transfer.route].empty()) {
      end_transfer(index, flow_start + transfer.flow_time);
      return;
    }
    engine_.after(std::max(Seconds(), flow_start - engine_.now()), [this, index, &transfer] {
      engine_.start_flow(transfer.route, transfer.flow_bytes, transfer.flow_bytes / transfer.flow_time, [this, index] {
        end_transfer(index, engine_.now());
        play_ready_tasks();
      });
    });
  }

  void end_transfer(int index, Seconds end) {
    TransferState& state = transfers_[index];
    state.end = end;
    for (const int task : state.arrived) leave(task, end, state.last_arrival);
  }

  void leave(int task, Seconds end, int last_arrival) {
    if (end >= played_[task].start) played_[task].last_arrival = last_arrival;
    finish(task, std::max(end, played_[task].start));
  }

  const ReplayModel& model_;
  Engine engine_;
  std::vector<PlayedTask> played_;
  std::vector<int> awaited_;
  std::vector<std::vector<TracedOp::Link>> followers_;
  std::vector<TransferState> transfers_;
  std::vector<int> ready_;
};

}  // namespace

std::vector<PlayedTask> play(const ReplayModel& model) {
  const std::string answer = run_isolated([&] {
    std::string bytes;
    pack(bytes, TracePlayer(model).run());
    return bytes;
  });
  std::string_view bytes = answer;
  std::vector<PlayedTask> played;
  unpack(bytes, played);
  const auto stuck =
      static_cast<int>(std::ranges::find(played, Seconds::unlimited(), &PlayedTask::end) - played.begin());
  if (stuck == std::ssize(played)) return played;
  throw InputError(
      fmt::format(R"({}: "{}" waits for what never happens; check that the traces are of one run, or replay one alone)",
                  model.played_ranks[model.tasks[stuck].played_rank].trace->file, model.op_of(stuck).name));
}

}  // namespace gputwin::sim
