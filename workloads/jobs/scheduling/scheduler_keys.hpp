#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "base/io/keys.hpp"
#include "workloads/jobs/scheduler.hpp"

namespace gputwin::inline workloads {

using SchedulerKeys = std::vector<Key<Scheduler>>;

/// What falls due during a pause is replayed event by event, so a vast one would take long to get through.
inline constexpr Seconds longest_pause = hours(30 * 24);

/// Lists the keys of `scheduler` that belong to no policy.
const SchedulerKeys& general_scheduler_keys();

/// Policies that hold the same pointer share those keys.
using PolicyKeys = std::shared_ptr<const SchedulerKeys>;

/// Makes keys of `scheduler` from the rows of a policy's own `Settings`, which `Site::policy_settings` then gives.
/// The rows' names and meanings must outlive the registry, as literals do.
template <class Settings, std::same_as<Key<Settings>>... Rows>
PolicyKeys policy_keys(const Key<Settings>& first, const Rows&... rest) {
  SchedulerKeys keys;
  for (const Key<Settings>& row : {first, rest...}) {
    Key<Scheduler>& key = keys.emplace_back(row.name, row.schema, row.meaning, row.options);
    key.initial = row.initial;
    key.read = [read = row.read](const Field& field, Scheduler& scheduler, const std::monostate& none) {
      if (read) read(field, scheduler.policy_settings.edit<Settings>(), none);
    };
    key.write = [write = row.write](const Scheduler& scheduler, const std::monostate& none) {
      return write ? write(scheduler.policy_settings.get<Settings>(), none) : Json();
    };
  }
  return std::make_shared<const SchedulerKeys>(std::move(keys));
}

}  // namespace gputwin::inline workloads
