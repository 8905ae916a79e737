#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "real/device/device.hpp"
#include "real/options.hpp"
#include "real/session/rank_placement.hpp"

namespace gputwin::real {

/// What a supervisor gives its rank.
struct Task {
  /// Resolved, as JSON.
  std::string scenario;
  Repetition repetition;
  int rank = 0;
  std::vector<RankPlacement> placements;
  Survey survey;
};

/// Times count from the barrier before the step.
struct Interval {
  Seconds start;
  Seconds end;

  [[nodiscard]] Seconds length() const { return end - start; }
};

/// Kernels with no wait between them.
struct WorkRecord {
  /// A position in `Role::calls`.
  int call = 0;
  Interval time;
};

struct TransferRecord {
  int slot = 0;
  /// The same on all its ranks.
  int group = 0;
  CollectiveOp op = CollectiveOp::send_recv;
  /// As they were sent: in whole elements.
  Bytes bytes;
  /// From when this rank was ready for it.
  Interval time;
};

/// Kernels were held for a channel.
struct StallRecord {
  int slot = 0;
  Interval time;
};

/// What was handed to the device.
struct Tally {
  /// Of the program, and the launches that they became.
  std::int64_t kernels = 0;
  std::int64_t launches = 0;
  /// Of the products, and of the kernels that are bound by memory.
  Flops flops;
  Bytes traffic;
};

/// Each list is in order of issue.
struct StepLog {
  std::vector<WorkRecord> work;
  std::vector<TransferRecord> transfers;
  std::vector<StallRecord> stalls;
  Tally tally;
};

/// What a rank leaves for the report.
struct RankRecord {
  /// The repeats of the step, or those of each size of a collective.
  std::vector<std::vector<Seconds>> times;
  /// Of the median step.
  StepLog log;
  Bytes allocated;
  int checked_transfers = 0;
  /// The mean power over the timed steps, the lowest clocks and the highest temperature.
  Sensors sensors;
  int cores = 1;
};

/// By repeat, the time of the slowest rank. `by_rank` holds the repeats of each.
std::vector<Seconds> slowest(const std::vector<std::vector<Seconds>>& by_rank);
/// Of an even number, the lower of the middle two: the median is always a time that was measured.
std::size_t median_position(const std::vector<Seconds>& times);

/// Defined for Task, RankRecord, DeviceInfo, and lists of DeviceInfo and of Seconds. The text is one line.
template <class Message>
std::string encode(const Message& message);
template <class Message>
Message decode(const std::string& text);

}  // namespace gputwin::real
