#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "real/rank/channels.hpp"
#include "real/rank/kernel_launches.hpp"

namespace gputwin::real {

/// Each body has an entry for each of its operations, which is empty for a start or a wait.
using BodyLaunches = std::vector<std::vector<std::optional<KernelLaunches>>>;
BodyLaunches launches_for(const Role& role, Precision precision, Bytes score_tile);

/// Hands one step of a role to a device, operation by operation.
class StepRunner {
 public:
  StepRunner(const Role& role, const BodyLaunches& body_launches, const Channels& channels, Device& device,
             Workspace& workspace)
      : role_(role), body_launches_(body_launches), channels_(channels), device_(device), workspace_(workspace) {}

  /// The device may still be at work when it returns.
  void issue();
  /// Waits for the step and all its transfers, and returns when they ended.
  Seconds finish();
  /// Call this after `finish`.
  [[nodiscard]] StepLog log() const;

 private:
  /// Follows what has been started on a slot.
  struct Lane {
    /// Each start that has not been waited for has the ends of its flights here.
    std::deque<std::vector<Mark>> open;
    bool buffers_sends = false;
  };

  void run(const Segment& segment);
  void run(const Start& start);
  void run(const Wait& wait);
  void run(const KernelLaunches& launches);
  /// Ends the stretch of kernels under way, if there is one.
  Mark end_work();

  const Role& role_;
  const BodyLaunches& body_launches_;
  const Channels& channels_;
  Device& device_;
  Workspace& workspace_;

  int call_ = 0;
  std::optional<Mark> working_since_;
  std::map<int, Lane> lanes_;
  /// These mark the ends of the latest layers.
  std::deque<Mark> layers_;
  /// The log has no times yet; the marks below will give them.
  StepLog log_;
  std::vector<Flight> work_marks_;
  std::vector<Flight> transfer_marks_;
  std::vector<Flight> stall_marks_;
};

}  // namespace gputwin::real
