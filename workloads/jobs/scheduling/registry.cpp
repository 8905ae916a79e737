#include "workloads/jobs/scheduling/registry.hpp"

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "workloads/jobs/placements/placements.hpp"
#include "workloads/jobs/policies/policies.hpp"
#include "workloads/jobs/scheduling/recutting.hpp"

namespace gputwin::inline workloads {
namespace {

constexpr Seconds gavel_round(360);

std::vector<PolicyEntry>& policy_entries() {
  static std::vector<PolicyEntry> entries{
      {.name = "fifo",
       .summary = "In order of priority or arrival; a blocked job holds up its partition",
       .make = make_fifo},
      {.name = "easy-backfill",
       .summary = "As fifo, but later jobs may start if they do not delay the first",
       .make = make_easy_backfill},
      {.name = "srtf", .summary = "Shortest remaining time first, with preemption", .make = make_srtf},
      {.name = "las", .summary = "Least time run so far first, with preemption", .make = make_las, .rotates = true},
      {.name = "tiresias", .summary = "Queues by GPU time received, with preemption", .make = make_tiresias},
      {.name = "gavel-fifo",
       .summary = "In order of arrival, each job on the fastest type with room",
       .make = make_gavel_fifo,
       .round = gavel_round,
       .one_type = true},
      {.name = "gavel-fair",
       .summary = "Max-min fair shares of each GPU type, in rounds",
       .make = make_gavel_fair,
       .round = gavel_round,
       .one_type = true,
       .rotates = true},
      {.name = "gavel-makespan",
       .summary = "Shares of each GPU type that end all jobs soonest, in rounds",
       .make = make_gavel_makespan,
       .round = gavel_round,
       .one_type = true,
       .rotates = true},
      {.name = "sia",
       .summary = "A type and a number of GPUs for each job, for the best goodput of all",
       .make = make_sia,
       .round = Seconds(60),
       .one_type = true},
      {.name = "adaptive-gpu",
       .summary = "Times each job on CPUs and on a GPU, and lends GPUs where they save most",
       .make = make_adaptive_gpu,
       .shares_time = true},
      {.name = "gang",
       .summary = "Jobs take turns on all their nodes at once, so an interactive one never waits",
       .make = make_gang,
       .shares_time = true},
  };
  return entries;
}

std::vector<PlacementEntry>& placement_entries() {
  static std::vector<PlacementEntry> entries{
      {"packed", "The fullest node that holds the job, else one leaf, else the fewest nodes", make_packed},
      {"random", "Any free GPUs", make_random},
      {"fastest", "Packed, on the job's fastest type that has room", make_fastest},
      {"pm-first", "The GPUs measured fastest for the job's class, wherever they are", make_pm_first},
      {"pal", "As pm-first, but within a node where cross_node_penalty makes that faster", make_pal},
      {"fgd", "Where the least capacity becomes unusable to the typical job; for shares of GPUs", make_fgd},
  };
  return entries;
}

template <class Entry>
void add_entry(std::vector<Entry>& entries, Entry entry) {
  entry.name = lower_case(trimmed(entry.name));
  if (entry.name.empty() || !entry.make)
    throw InputError("what is registered needs a name and a function that makes it");
  if (std::ranges::count(entries, entry.name, &Entry::name) > 0)
    throw InputError('"' + printable(entry.name) + "\" is registered already; choose another name");
  entries.push_back(std::move(entry));
}

template <class Entry>
const Entry& named(std::span<const Entry> entries, std::string_view name) {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  if (found == entries.end()) throw SimulationError("the scheduler was not checked against the registry");
  return *found;
}

template <class Entry>
void check_name(const Field& field, std::string_view key, std::span<const Entry> entries, std::string& name) {
  std::vector<std::string_view> names;
  for (const Entry& entry : entries) names.push_back(entry.name);
  name = lower_case(trimmed(name));
  if (std::ranges::count(names, name) > 0) return;
  field.fail_at(key, "unknown " + std::string(key) + "; " + suggest(name, names) + " (see `gputwin list policies`)");
}

void check_time_sharing(const Field& field, const Scheduler& scheduler) {
  const std::string why = scheduler.policy + " itself decides when a job has its GPUs; ";
  if (scheduler.round) field.fail_at("round", why + "remove this");
  if (!scheduler.sticky) field.fail_at("sticky", why + "remove this");
  if (scheduler.remote_gpus == RemoteGpus::shared) field.fail_at("remote_gpus", why + R"(use "exclusive")");
}

class PlacedPolicy final : public Policy {
 public:
  explicit PlacedPolicy(const Site& site)
      : placement_(placement_named(site.settings().placement).make(site)),
        policy_(policy_named(site.settings().policy).make(site, *placement_)),
        recutter_(site) {}

  Decisions decide(const View& view) override {
    Decisions decisions = policy_->decide(view);
    recutter_.add_recuts(view, decisions);
    return decisions;
  }

 private:
  std::unique_ptr<Placement> placement_;
  std::unique_ptr<Policy> policy_;
  Recutter recutter_;
};

}  // namespace

void register_policy(PolicyEntry entry) { add_entry(policy_entries(), std::move(entry)); }
void register_placement(PlacementEntry entry) { add_entry(placement_entries(), std::move(entry)); }

std::span<const PolicyEntry> policies() { return policy_entries(); }
std::span<const PlacementEntry> placements() { return placement_entries(); }
const PolicyEntry& policy_named(std::string_view name) { return named(policies(), name); }
const PlacementEntry& placement_named(std::string_view name) { return named(placements(), name); }

std::unique_ptr<Policy> make_policy(const Site& site) { return std::make_unique<PlacedPolicy>(site); }

void complete_scheduler(const Field& field, Scheduler& scheduler) {
  check_name(field, "policy", policies(), scheduler.policy);
  check_name(field, "placement", placements(), scheduler.placement);
  const PolicyEntry& policy = policy_named(scheduler.policy);
  if (!scheduler.round && policy.round.positive()) scheduler.round = policy.round;
  if (policy.shares_time) check_time_sharing(field, scheduler);
  if (policy.one_type) {
    scheduler.mix_gpu_types = false;
    scheduler.sticky = true;
  }
  const bool moves_every_round = policy.rotates || (!scheduler.sticky && scheduler.placement == "random");
  if (moves_every_round && scheduler.round &&
      std::max(scheduler.preemption_cost, scheduler.migration_cost) >= *scheduler.round) {
    field.fail_at("round", "a job could spend every round of " + to_text(*scheduler.round) +
                               " restarting; make the round longer than preemption_cost and migration_cost");
  }
}

}  // namespace gputwin::inline workloads
