#pragma once

#include "base/units.hpp"

namespace gputwin::inline base {
template <class T>
struct Value;
}  // namespace gputwin::inline base

namespace gputwin::inline workloads {

struct Checkpoint {
  static constexpr Seconds shortest_interval{1};

  Seconds interval;
  Seconds cost;

  bool operator==(const Checkpoint&) const = default;
};

/// A training must state its checkpoint's `cost`.
Value<Checkpoint> training_checkpoint();
/// A job or a scheduler may leave the `cost` out.
Value<Checkpoint> job_checkpoint();

}  // namespace gputwin::inline workloads
