#pragma once

#include "base/io/field.hpp"
#include "workloads/replay/replay.hpp"

namespace gputwin::inline workloads {

/// It leaves the traces unread.
TraceReplay read_replay(const Field& field, const Cluster& cluster);
/// The traces are named by their whole path, and not taken in.
Json write_replay(const TraceReplay& replay);
void add_replay_figures(Json& json, const ReplayResult& result);

}  // namespace gputwin::inline workloads
