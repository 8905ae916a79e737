#include "sim/training/executor.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "base/process/isolation.hpp"
#include "sim/engine/engine.hpp"
#include "sim/training/step_model.hpp"

namespace gputwin::sim {
namespace {

using Kind = Cursor::Step::Kind;

/// The channel that a worker is blocked on, and the count of transfers that frees it.
struct Awaited {
  int slot = 0;
  int channel = 0;
  Stream stream = Stream::data;
  std::int64_t transfers = 0;
};

struct WorkerState {
  Cursor cursor;
  /// Each slot has started this many transfers so far.
  std::vector<std::int64_t> started;
  /// This step follows the work under way.
  std::optional<Cursor::Step> held;
  /// The host will then have launched all that the cursor has passed.
  Seconds host_clock;

  /// These describe the work under way: its parts, when it began, and what was left of it at `since`.
  bool working = false;
  TimeSplit work;
  int work_call = 0;
  Seconds work_start;
  Seconds remaining;
  /// Transfers have cost it this much so far.
  Seconds dragged;
  /// This number tells the current timer from those that a change of speed outdated.
  int timer = 0;

  std::optional<Awaited> awaited;
  /// This slot last held the worker up. It is cleared when the next work is done.
  int waited_on = Activity::none;
  /// Each stream has this many transfers under way, with this drag on the kernels.
  std::array<int, stream_names.size()> transfers{};
  std::array<double, stream_names.size()> drags{};
  Seconds since;

  bool finished = false;
  TimeSplit time;
  CriticalPath path;
};

struct ChannelState {
  struct Request {
    Start transfer;
    std::size_t starters = 0;
    /// This worker was the last to start it, and the path is that worker's.
    int last = 0;
    CriticalPath path;
  };

  /// The requests from `first` on are a queue. A deque would allocate even when empty, and there are many channels.
  std::vector<Request> requests;
  std::size_t first = 0;
  std::int64_t done = 0;
  Seconds start;
  Start costed;
  TransferCost cost;
};

class Executor {
 public:
  Executor(const StepModel& model, const Recording& recording)
      : model_(model), engine_(model.network), recorder_(model, recording), channels_(model.channels.size()) {
    for (const TimedWorker& worker : model.workers) {
      workers_.push_back({.cursor = Cursor(worker), .started = std::vector<std::int64_t>(worker.channels.size())});
    }
  }

  StepRecord run() {
    engine_.after({}, [this] {
      for (int worker = 0; worker < std::ssize(workers_); ++worker) advance(worker);
    });
    engine_.run();
    if (!std::ranges::all_of(workers_, &WorkerState::finished)) throw SimulationError("the training step deadlocked");
    const WorkerState& last = *std::ranges::max_element(workers_, {}, &WorkerState::since);
    StepRecord record{.step_time = last.since, .critical_path = last.path};
    for (const WorkerState& worker : workers_) {
      record.times.push_back(worker.time);
      record.times.back().waiting += record.step_time - worker.since;
    }
    recorder_.finish(record);
    return record;
  }

 private:
  /// Runs a worker until it has work to do, has to wait, or is finished.
  void advance(int id) {
    WorkerState& worker = workers_[id];
    for (;;) {
      const Cursor::Step step = worker.held ? *worker.held : worker.cursor.next();
      worker.held.reset();
      if (step.kind == Kind::work) {
        add_work(worker, *step.work, step.repeat);
      } else if (worker.remaining.positive()) {
        worker.held = step;
        worker.working = true;
        worker.work_start = engine_.now();
        set_timer(id);
        return;
      } else if (step.kind == Kind::call) {
        begin_call(worker);
      } else if (step.kind == Kind::start) {
        request(id, step.start);
      } else if (step.kind == Kind::end) {
        worker.finished = true;
        return;
      } else {
        worker.awaited = awaited_by(id, step.wait);
        if (worker.awaited) return;
      }
    }
  }

  /// The host meets the GPU between passes, so it starts each with no lead.
  void begin_call(WorkerState& worker) {
    const Routine& routine = worker.cursor.routine();
    worker.work_call = worker.cursor.call();
    if (std::ranges::any_of(routine.segments, [](const Segment& segment) { return segment.body.has_value(); })) {
      const FrameworkConstants& framework = model_.framework;
      worker.work.launch = routine.phase == Phase::update ? framework.step_overhead : framework.pass_overhead;
      worker.remaining = worker.work.launch;
    }
    worker.host_clock = engine_.now() + worker.remaining;
  }

  void add_work(WorkerState& worker, const Work& work, int repeat) {
    worker.work.add(work.gpu, repeat);
    worker.remaining += work.gpu.total() * repeat;
    worker.host_clock += work.host * repeat;
    const Seconds starved = std::max(Seconds(), worker.host_clock - engine_.now() - worker.remaining);
    worker.work.launch += starved;
    worker.remaining += starved;
  }

  /// Gives the share of its speed that the work under way loses to transfers, which slow only its kernels.
  static double drag_on(const WorkerState& worker) {
    const double drag = std::ranges::max(worker.drags);
    return drag > 0 ? drag * (worker.work.compute / worker.work.total()) : 0;
  }

  void set_timer(int id) {
    WorkerState& worker = workers_[id];
    ++worker.timer;
    engine_.after(worker.remaining / (1 - drag_on(worker)), [this, id, timer = worker.timer] {
      if (timer == workers_[id].timer) finish_work(id);
    });
  }

  /// Books the time since the worker's state last changed.
  void catch_up(WorkerState& worker) {
    if (worker.finished) return;
    const Seconds elapsed = engine_.now() - worker.since;
    worker.since = engine_.now();
    if (worker.working) {
      const Seconds lost = elapsed * drag_on(worker);
      const auto stream = static_cast<std::size_t>(std::ranges::max_element(worker.drags) - worker.drags.begin());
      worker.remaining = std::max(Seconds(), worker.remaining - (elapsed - lost));
      worker.dragged += lost;
      worker.time.communication.at(stream) += lost;
      worker.path.time.communication.at(stream) += lost;
    } else if (worker.awaited) {
      const Stream stream = worker.awaited->stream;
      const bool under_way = worker.transfers.at(static_cast<std::size_t>(stream)) > 0;
      Seconds& booked = under_way ? worker.time.on(stream) : worker.time.waiting;
      booked += elapsed;
    }
  }

  void finish_work(int id) {
    WorkerState& worker = workers_[id];
    catch_up(worker);
    const TimeSplit& work = worker.work;
    const int gpu_type =
        std::min(model_.cluster->gpus[model_.workers[id].slowest_gpu].type, CriticalPath::gpu_types - 1);
    worker.time.add(work);
    worker.path.time.add(work);
    worker.path.compute_by_type.at(gpu_type) += work.compute;
    const Activity activity{.worker = id,
                            .start = worker.work_start,
                            .end = engine_.now(),
                            .call = worker.work_call,
                            .communication = work.exposed() + worker.dragged,
                            .launch = work.launch,
                            .cause = worker.waited_on,
                            .waiting = work.waiting};
    recorder_.add(activity);
    recorder_.extend(worker.path, activity);
    worker.working = false;
    worker.work = {};
    worker.remaining = {};
    worker.dragged = {};
    worker.waited_on = Activity::none;
    advance(id);
  }

  /// Gives nothing if the wait is already over.
  [[nodiscard]] std::optional<Awaited> awaited_by(int id, const Wait& wait) const {
    const int channel = model_.workers[id].channels[wait.slot];
    const std::int64_t needed = workers_[id].started[wait.slot] - wait.pending;
    if (channels_[channel].done >= needed) return std::nullopt;
    return Awaited{
        .slot = wait.slot, .channel = channel, .stream = model_.channels[channel].stream, .transfers = needed};
  }

  [[nodiscard]] bool ready(int id, const ChannelState::Request& request) const {
    return request.transfer.buffered || request.starters == model_.channels[id].members.size();
  }

  void request(int worker, const Start& transfer) {
    const int id = model_.workers[worker].channels[transfer.slot];
    const std::int64_t number = workers_[worker].started[transfer.slot];
    ++workers_[worker].started[transfer.slot];
    if (transfer.buffered && model_.channels[id].members.front().worker != worker) return;
    ChannelState& channel = channels_[id];
    const std::size_t position = channel.first + static_cast<std::size_t>(number - channel.done);
    if (position == channel.requests.size()) channel.requests.push_back({.transfer = transfer});
    ChannelState::Request& request = channel.requests[position];
    if (request.transfer.op != transfer.op || std::abs(request.transfer.bytes / transfer.bytes - 1) > 1e-9) {
      throw SimulationError("the workers of a channel disagree on a transfer");
    }
    ++request.starters;
    if (!ready(id, request)) return;
    request.last = worker;
    request.path = workers_[worker].path;
    if (position == channel.first) begin_transfer(id);
  }

  void begin_transfer(int id) {
    ChannelState& channel = channels_[id];
    const Start& transfer = channel.requests[channel.first].transfer;
    if (transfer.op != channel.costed.op || transfer.bytes != channel.costed.bytes) {
      channel.costed = transfer;
      channel.cost = model_.channels[id].cost(transfer, model_.framework);
    }
    channel.start = engine_.now();
    tell_members(id, 1);
    if (model_.network.routes[id].empty()) {
      engine_.after(channel.cost.latency + channel.cost.transfer, [this, id] { finish_transfer(id); });
      return;
    }
    engine_.after(channel.cost.latency, [this, id] {
      const TransferCost& cost = channels_[id].cost;
      engine_.start_flow(id, cost.bytes, cost.bytes / cost.transfer, [this, id] { finish_transfer(id); });
    });
  }

  /// `change` is 1 as a transfer begins, and -1 as it ends.
  void tell_members(int id, int change) {
    const auto stream = static_cast<std::size_t>(model_.channels[id].stream);
    const double drag = channels_[id].cost.drag;
    for (const TimedChannel::Member& member : model_.channels[id].members) {
      WorkerState& worker = workers_[member.worker];
      catch_up(worker);
      const double before = worker.drags.at(stream);
      worker.transfers.at(stream) += change;
      worker.drags.at(stream) = worker.transfers.at(stream) == 0 ? 0 : std::max(before, drag);
      if (worker.working && worker.drags.at(stream) != before) set_timer(member.worker);
    }
  }

  /// Records the transfer that has just ended, and gives the critical path through it.
  CriticalPath record_transfer(int id) {
    ChannelState& channel = channels_[id];
    ChannelState::Request& request = channel.requests[channel.first];
    const Stream stream = model_.channels[id].stream;
    const Seconds duration = engine_.now() - channel.start;
    request.path.time.on(stream) += duration;
    CriticalPath::Transfer& longest = request.path.longest_by_stream.at(static_cast<std::size_t>(stream));
    if (duration > longest.duration) longest = {id, duration};
    const Activity activity{.channel = id,
                            .start = channel.start,
                            .end = engine_.now(),
                            .transfer = request.transfer,
                            .cause = request.last};
    recorder_.add(activity);
    recorder_.extend(request.path, activity);
    return request.path;
  }

  void finish_transfer(int id) {
    ChannelState& channel = channels_[id];
    tell_members(id, -1);
    const CriticalPath path = record_transfer(id);
    ++channel.done;
    ++channel.first;
    if (2 * channel.first >= channel.requests.size()) {
      channel.requests.erase(channel.requests.begin(),
                             channel.requests.begin() + static_cast<std::ptrdiff_t>(channel.first));
      channel.first = 0;
    }
    if (!channel.requests.empty() && ready(id, channel.requests[channel.first])) {
      channel.requests[channel.first].path = path;
      begin_transfer(id);
    }
    for (const TimedChannel::Member& member : model_.channels[id].members) {
      WorkerState& worker = workers_[member.worker];
      if (!worker.awaited || worker.awaited->channel != id || channel.done < worker.awaited->transfers) continue;
      worker.waited_on = worker.awaited->slot;
      worker.awaited.reset();
      worker.path = path;
      advance(member.worker);
    }
  }

  const StepModel& model_;
  Engine engine_;
  Recorder recorder_;
  std::vector<WorkerState> workers_;
  std::vector<ChannelState> channels_;
};

/// Applies `visit` to each member, so that packing and unpacking cannot disagree.
template <class Visit>
void for_each_member(StepRecord& record, Visit visit) {
  visit(record.step_time);
  visit(record.times);
  visit(record.critical_path);
  visit(record.critical_chain);
  visit(record.activities);
  visit(record.abridged);
}

}  // namespace

StepRecord run_step(const StepModel& model, const Recording& recording) {
  const std::string answer = run_isolated([&] {
    StepRecord record = Executor(model, recording).run();
    std::string bytes;
    for_each_member(record, [&](const auto& member) { pack(bytes, member); });
    return bytes;
  });
  std::string_view bytes = answer;
  StepRecord record;
  for_each_member(record, [&](auto& member) { unpack(bytes, member); });
  return record;
}

}  // namespace gputwin::sim
