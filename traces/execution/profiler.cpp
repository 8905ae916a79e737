// A profiler trace says when things happened, and which call launched which kernel. What waited for what is worked out
// here, from the order of the calls and from the times.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "traces/execution/execution_traces.hpp"
#include "traces/execution/profiler_events.hpp"

namespace gputwin::traces {
namespace {

using Call = ProfilerEvents::Call;
constexpr int no_op = TracedOp::Link::trace_start;

/// A kernel that is ready starts within this; a longer pause has a cause.
constexpr Seconds start_delay = microseconds(10);
/// An event that ended longer ago than this did not end the pause.
constexpr Seconds recent = microseconds(100);

/// Times that the trace gives as equal may differ here by rounding.
bool no_later(Seconds time, Seconds limit) { return time <= limit + microseconds(1e-3); }

bool has_word(const Call& call, std::string_view word) { return contains(call.name, word); }

class GraphBuilder {
 public:
  explicit GraphBuilder(ProfilerEvents events) : events_(std::move(events)), ops_(events_.trace.ops) {}

  RankTrace build() {
    add_gpu_ops();
    if (ops_.empty()) throw InputError("no GPU activity lies within its steps; record it again");
    link_streams();
    link_host();
    link_collectives();
    explain_pauses();
    set_delays();
    return std::move(events_.trace);
  }

 private:
  [[nodiscard]] Seconds end_of(int op) const { return op == no_op ? Seconds() : ops_[op].start + ops_[op].duration; }
  [[nodiscard]] bool within_steps(const Call& call) const {
    return call.start >= Seconds() && call.start <= events_.length;
  }
  void link(int op, int after) { ops_[op].after.push_back({after}); }

  /// Adds the operations in the order of their launches. What was launched before the steps and ran in them is first.
  void add_gpu_ops() {
    std::map<std::int64_t, const Call*> calls;
    for (const Call& call : events_.calls) calls[call.correlation] = &call;
    std::vector<std::pair<const Call*, TracedOp*>> kept;
    for (auto& [op, correlation] : events_.launched) {
      const Call* call = calls[correlation];
      if (call != nullptr && within_steps(*call)) {
        kept.emplace_back(call, &op);
      } else if ((op.start + op.duration).positive() && op.start < events_.length &&
                 (call == nullptr || !call->start.positive())) {
        op.transfer = {};
        kept.emplace_back(nullptr, &op);
      }
    }
    std::ranges::sort(kept);
    for (const auto& [call, op] : kept) {
      launched_by_[call].push_back(static_cast<int>(ops_.size()));
      launch_times_.push_back(call == nullptr ? Seconds(-1) : call->start);
      ops_.push_back(std::move(*op));
    }
    gpu_ops_ = static_cast<int>(ops_.size());
  }

  /// Where a stream's kernels overlap, or one began before the steps, the overlap is cut off.
  void link_streams() {
    by_end_.resize(gpu_ops_);
    std::iota(by_end_.begin(), by_end_.end(), 0);
    std::ranges::sort(by_end_, {}, [this](int op) { return std::pair(ops_[op].start.value(), op); });
    std::vector<int> latest(events_.trace.lanes.size(), no_op);
    for (const int op : by_end_) {
      const int previous = latest[ops_[op].lane];
      latest[ops_[op].lane] = op;
      const Seconds end = end_of(op);
      ops_[op].start = std::max(ops_[op].start, end_of(previous));
      ops_[op].duration = std::max(Seconds(), end - ops_[op].start);
      link(op, previous);
    }
    std::ranges::sort(by_end_, {}, [this](int op) { return std::pair(end_of(op).value(), op); });
  }

  /// Gives the operation that ended last by `time`, of those launched by `launched_by`.
  [[nodiscard]] int latest_ended(Seconds time, Seconds launched_by) const {
    constexpr int most_looked_at = 256;
    auto at = std::ranges::partition_point(by_end_, [&](int op) { return no_later(end_of(op), time); });
    for (int looked = 0; at != by_end_.begin() && looked < most_looked_at; ++looked) {
      --at;
      if (launch_times_[*at] <= launched_by) return *at;
    }
    return no_op;
  }

  /// Gives what a call kept the host waiting for. `latest` has the last operation launched on each stream.
  [[nodiscard]] std::vector<int> awaited_by(const Call& call, const std::vector<int>& own,
                                            const std::vector<int>& latest) const {
    std::vector<int> awaited;
    if (has_word(call, "DeviceSynchronize") || has_word(call, "CtxSynchronize")) {
      awaited = latest;
    } else if (has_word(call, "Synchronize")) {
      awaited = {latest_ended(call.end, call.start)};
    } else if (!own.empty() && has_word(call, "Memcpy") && no_later(end_of(own.back()), call.end)) {
      awaited = {own.back()};
    } else if (!own.empty() && call.end - call.start > 2 * recent && ops_[own.front()].start > call.end + recent) {
      // The queue of launches was full.
      const int freed = latest_ended(call.end, call.start);
      if (end_of(freed) > call.start) awaited = {freed};
    }
    std::erase(awaited, no_op);
    return awaited;
  }

  int add_host_point(Seconds time, std::string name = "") {
    const int previous = std::ssize(ops_) > gpu_ops_ ? static_cast<int>(ops_.size()) - 1 : no_op;
    ops_.push_back({.name = std::move(name), .start = std::max(time, end_of(previous)), .after = {{previous}}});
    return static_cast<int>(ops_.size()) - 1;
  }

  /// The threads that launch take turns, forward and backward, so they make one chain of moments.
  void link_host() {
    std::set<std::string> launching;
    for (const auto& [call, own] : launched_by_) {
      if (call != nullptr) launching.insert(call->thread);
    }
    std::vector<int> latest(events_.trace.lanes.size(), no_op);
    for (const int op : launched_by_[nullptr]) latest[ops_[op].lane] = op;
    std::multimap<double, std::vector<int>> returns;
    const auto return_by = [&](Seconds time) {
      while (!returns.empty() && returns.begin()->first <= time.value()) {
        const auto entry = returns.extract(returns.begin());
        const int point = add_host_point(Seconds(entry.key()));
        for (const int op : entry.mapped()) link(point, op);
      }
    };
    for (const Call& call : events_.calls) {
      if (!within_steps(call) || !launching.contains(call.thread)) continue;
      const std::vector<int>& own = launched_by_[&call];
      std::vector<int> awaited = awaited_by(call, own, latest);
      if (own.empty() && awaited.empty()) continue;
      return_by(call.start);
      const int point = add_host_point(call.start);
      for (const int op : own) {
        latest[ops_[op].lane] = op;
        link(op, point);
      }
      if (!awaited.empty()) returns.emplace(call.end.value(), std::move(awaited));
    }
    return_by(Seconds::unlimited());
    add_host_point(events_.length);
  }

  /// A collective that the stream which issued it has not waited for yet.
  struct Pending {
    int op = 0;
    int lane = 0;
    /// A wait that may be for it has been seen; the stream's next kernel shows whether it was.
    bool wanted = false;
    /// No kernel has been launched since.
    bool fresh = true;
  };

  /// PyTorch runs a collective on a stream of its own, which first waits for the stream that issues it. That one later
  /// waits for the collective. The trace has the calls that wait, but not their streams.
  void link_collectives() {
    const auto is_wait = [](const Call& call) { return has_word(call, "StreamWaitEvent"); };
    const bool has_waits = std::ranges::any_of(events_.calls, is_wait);
    std::vector<Pending> pending;
    int waits = 0;
    int last_kernel = no_op;
    for (const Call& call : events_.calls) {
      if (is_wait(call)) ++waits;
      for (const int op : launched_by_[&call]) {
        const bool is_transfer = ops_[op].kind == TracedKind::transfer;
        // The last wait before a collective is its own.
        const int own_waits = is_transfer ? 1 : 0;
        note_waits(pending, !has_waits || waits > own_waits);
        waits = 0;
        if (!is_transfer) {
          link_awaited(pending, op);
          if (ops_[op].kind != TracedKind::host_copy) last_kernel = op;
        } else if (last_kernel != no_op) {
          if (no_later(end_of(last_kernel), ops_[op].start)) link(op, last_kernel);
          pending.push_back({op, ops_[last_kernel].lane});
        }
      }
    }
  }

  /// Waits that directly follow a collective are for it, and not for those before it.
  static void note_waits(std::vector<Pending>& pending, bool any) {
    const bool follows_collective = !pending.empty() && pending.back().fresh;
    for (Pending& collective : pending)
      collective.wanted = collective.wanted || (any && (collective.fresh || !follows_collective));
  }

  void link_awaited(std::vector<Pending>& pending, int kernel) {
    const auto was_awaited = [&](const Pending& collective) {
      return collective.wanted && collective.lane == ops_[kernel].lane &&
             no_later(end_of(collective.op), ops_[kernel].start);
    };
    for (const Pending& collective : pending) {
      if (was_awaited(collective)) link(kernel, collective.op);
    }
    std::erase_if(pending, was_awaited);
    for (Pending& collective : pending) {
      collective.fresh = false;
      if (collective.lane == ops_[kernel].lane) collective.wanted = false;
    }
  }

  [[nodiscard]] Seconds ready_at(int op) const {
    Seconds ready;
    for (const TracedOp::Link& before : ops_[op].after) ready = std::max(ready, end_of(before.op));
    return ready;
  }

  /// A kernel that began late, just as one on another stream ended, was waiting for that one.
  void explain_pauses() {
    for (int op = 0; op < gpu_ops_; ++op) {
      const Seconds ready = ready_at(op);
      if (ops_[op].start - ready < 2 * start_delay) continue;
      const int other = latest_ended(ops_[op].start, launch_times_[op]);
      if (other != op && end_of(other) > ready && ops_[op].start - end_of(other) < recent) link(op, other);
    }
  }

  /// What an operation waited for last keeps the recorded delay. Its other links had slack, and keep only a usual one.
  void set_delays() {
    for (int op = 0; op < std::ssize(ops_); ++op) {
      const Seconds ready = ready_at(op);
      for (TracedOp::Link& before : ops_[op].after) {
        const Seconds delay = std::max(Seconds(), ops_[op].start - end_of(before.op));
        const Seconds usual = before.op >= gpu_ops_ || op >= gpu_ops_ ? start_delay / 2 : start_delay / 10;
        before.delay = end_of(before.op) >= ready ? delay : std::min(delay, usual);
      }
    }
  }

  ProfilerEvents events_;
  /// The GPU's operations come first, and then the moments of the host.
  std::vector<TracedOp>& ops_;
  int gpu_ops_ = 0;
  std::vector<Seconds> launch_times_;
  std::map<const Call*, std::vector<int>> launched_by_;
  std::vector<int> by_end_;
};

}  // namespace

RankTrace read_profiler_trace(std::string_view text, int rank) {
  return GraphBuilder(read_profiler_events(text, rank)).build();
}

}  // namespace gputwin::traces
