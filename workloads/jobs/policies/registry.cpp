#include "workloads/jobs/policies/registry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>

#include "base/error.hpp"
#include "workloads/jobs/placements/placements.hpp"
#include "workloads/jobs/policies/policies.hpp"

namespace gputwin::inline workloads {
namespace {

/// All keys lie side by side in `scheduler`, so no two may have one name.
void check_policy_keys(const PolicyEntry& entry, const std::deque<PolicyEntry>& earlier) {
  if (!entry.keys) return;
  for (const KeyFacts& key : *entry.keys) {
    const auto uses = [&](const SchedulerKeys& keys) { return std::ranges::count(keys, key.name, &KeyFacts::name); };
    const auto refuse = [&](std::string_view problem) {
      throw InputError(fmt::format(R"(the policy "{}" declares the key "{}", {})", printable(entry.name),
                                   printable(key.name), problem));
    };
    if (key.options.required) refuse("which scenarios of other policies lack; give the key a default");
    if (uses(*entry.keys) > 1) refuse("twice; give one of them another name");
    if (uses(general_scheduler_keys()) > 0) refuse("which every scheduler has; give the key another name");
    for (const PolicyEntry& other : earlier) {
      if (other.keys && other.keys != entry.keys && uses(*other.keys) > 0)
        refuse(fmt::format(R"(which the policy "{}" has; give the key another name)", other.name));
    }
  }
}

template <class Entry>
class Registry {
 public:
  explicit Registry(const std::vector<Entry>& built_in) {
    for (const Entry& entry : built_in) add(entry);
  }

  void add(Entry entry) {
    entry.name = lower_case(trimmed(entry.name));
    if (entry.name.empty() || !entry.make)
      throw InputError("what is registered needs a name and a function that makes it");
    const std::scoped_lock lock(mutex_);
    if (std::ranges::count(entries_, entry.name, &Entry::name) > 0)
      throw InputError(fmt::format(R"("{}" is registered already; choose another name)", printable(entry.name)));
    if constexpr (std::is_same_v<Entry, PolicyEntry>) check_policy_keys(entry, entries_);
    entries_.push_back(std::move(entry));
  }

  [[nodiscard]] std::vector<Entry> all() const {
    const std::scoped_lock lock(mutex_);
    return {entries_.begin(), entries_.end()};
  }

  [[nodiscard]] const Entry& named(std::string_view name) const {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, name, &Entry::name);
    if (found == entries_.end()) throw SimulationError(fmt::format(R"("{}" is not registered)", printable(name)));
    return *found;
  }

 private:
  /// A deque keeps its entries in place as it grows.
  std::deque<Entry> entries_;
  mutable std::mutex mutex_;
};

Registry<PolicyEntry>& policy_registry() {
  static Registry<PolicyEntry> registry(built_in_policies());
  return registry;
}

Registry<PlacementEntry>& placement_registry() {
  static Registry<PlacementEntry> registry(built_in_placements());
  return registry;
}

}  // namespace

void register_policy(PolicyEntry entry) { policy_registry().add(std::move(entry)); }
void register_placement(PlacementEntry entry) { placement_registry().add(std::move(entry)); }

std::vector<PolicyEntry> policies() { return policy_registry().all(); }
std::vector<PlacementEntry> placements() { return placement_registry().all(); }
const PolicyEntry& policy_named(std::string_view name) { return policy_registry().named(name); }
const PlacementEntry& placement_named(std::string_view name) { return placement_registry().named(name); }

SchedulerKeys registered_scheduler_keys() {
  SchedulerKeys keys = general_scheduler_keys();
  std::set<PolicyKeys> seen;
  for (const PolicyEntry& policy : policies()) {
    if (!policy.keys || seen.contains(policy.keys)) continue;
    seen.insert(policy.keys);
    keys.insert(keys.end(), policy.keys->begin(), policy.keys->end());
  }
  return keys;
}

}  // namespace gputwin::inline workloads
