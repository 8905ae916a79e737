#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/io/field.hpp"
#include "workloads/jobs/scheduling/placement.hpp"
#include "workloads/jobs/scheduling/policy.hpp"

namespace gputwin::inline workloads {

struct PolicyEntry {
  std::string name;
  std::string summary;
  std::function<std::unique_ptr<Policy>(const Site&, Placement&)> make;
  /// For a policy that needs rounds, their default length.
  Seconds round;
  /// It chooses one type of GPU for each job, and when the job moves.
  bool one_type = false;
  /// It may stop a job in every round.
  bool rotates = false;
  /// It makes jobs share a GPU in time, by rules of its own.
  bool shares_time = false;
};

struct PlacementEntry {
  std::string name;
  std::string summary;
  std::function<std::unique_ptr<Placement>(const Site&)> make;
};

/// Scenarios that this process reads from now on may name it. Throws InputError if its name is taken.
void register_policy(PolicyEntry entry);
void register_placement(PlacementEntry entry);

/// These and their entries last until the next registration.
std::span<const PolicyEntry> policies();
std::span<const PlacementEntry> placements();
/// The names must have passed `complete_scheduler`.
const PolicyEntry& policy_named(std::string_view name);
const PlacementEntry& placement_named(std::string_view name);

/// The site's policy, with its placement.
std::unique_ptr<Policy> make_policy(const Site& site);

/// Checks what `field` says against the registry, and fills in the policy's defaults.
void complete_scheduler(const Field& field, Scheduler& scheduler);

}  // namespace gputwin::inline workloads
