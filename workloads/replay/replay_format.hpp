#pragma once

#include "base/io/field.hpp"
#include "base/io/schema.hpp"
#include "workloads/replay/replay.hpp"
#include "workloads/uncertainty.hpp"

namespace gputwin::inline workloads {

/// Leaves the traces unread.
TraceReplay read_replay(const Field& field, const Cluster& cluster);
/// The traces are named by their whole path, and not taken in.
Json write_replay(const TraceReplay& replay, const Cluster& cluster);
Schema replay_schema();

void add_figures(Json& json, const ReplayResult& result, const Confidence& confidence);
std::string summarize(const ReplayResult& result, const Confidence& confidence);

}  // namespace gputwin::inline workloads
