#include "workloads/jobs/scheduling/scheduler_keys.hpp"

namespace gputwin::inline workloads {
namespace {

Value<PriorityWeights> priority_value() {
  static const Keys<PriorityWeights> keys(
      "priority",
      Key("age", &PriorityWeights::age, takes::number(0, 1e12), "A job gains this much priority by reaching max_age."),
      Key("fair_share", &PriorityWeights::fair_share, takes::number(0, 1e12),
          "A job gains this much priority if its owner has used nothing."),
      Key("max_age", &PriorityWeights::max_age, takes::quantity<Seconds>(), "A job's age counts up to this time."),
      Key("half_life", &PriorityWeights::half_life, takes::quantity<Seconds>(),
          "An owner's usage halves in this time."),
      Key("shares", &PriorityWeights::shares, takes::map_of(takes::number(1e-6, 1e12)),
          "Each listed account or user has so many shares, and the others have one."));
  return takes::object(keys);
}

void check_profiling(const Field& field, const Profiling& profiling) {
  if (profiling.duration >= profiling.interval)
    field.fail_at("duration", R"(this leaves no time for jobs; make it shorter than the "interval")");
}

Value<Profiling> profiling_value() {
  static const Keys<Profiling> keys(
      "profiling",
      Key("duration", &Profiling::duration, takes::quantity_or_zero<Seconds>(),
          "All GPU jobs stand still for this time at each measurement."),
      Key("noise", &Profiling::noise, takes::number(0, 0.5),
          "This is the standard deviation of a measurement's relative error."),
      Key("interval", &Profiling::interval, takes::quantity<Seconds>({.least = Seconds(1)}),
          "Every GPU is measured again after this time.", {.by_default = "to measure at the start only"}));
  return takes::object(keys, check_profiling);
}

/// Costs that nobody stated stay unwritten, so that a stored scenario's result lists the same guess.
Key<Scheduler> start_cost_key(std::string_view name, Seconds Scheduler::* cost, Seconds most, std::string_view meaning,
                              std::string_view by_default) {
  const Value<Seconds> value = takes::quantity_or_zero(most);
  const auto read = [=](const Field& field, Scheduler& scheduler, const std::monostate& /*none*/) {
    scheduler.*cost = value.read(field);
    scheduler.states_start_costs = true;
  };
  const auto write = [=](const Scheduler& scheduler, const std::monostate& /*none*/) {
    return scheduler.states_start_costs ? value.write(scheduler.*cost) : Json();
  };
  return {name, value.schema, meaning, {.by_default = by_default}, read, write};
}

}  // namespace

const SchedulerKeys& general_scheduler_keys() {
  static const SchedulerKeys keys{
      Key("policy", &Scheduler::policy, takes::text(),
          "This policy chooses which jobs run; `gputwin list policies` has the names."),
      Key("placement", &Scheduler::placement, takes::text(),
          "This placement chooses a job's GPUs; `gputwin list policies` has the names."),
      Key("sticky", &Scheduler::sticky, takes::boolean(), "False places all running jobs afresh at each decision."),
      Key("heterogeneity_aware", &Scheduler::heterogeneity_aware, takes::boolean(),
          "False hides the differences of speed between GPU types from the policy and the placement."),
      Key("mix_gpu_types", &Scheduler::mix_gpu_types, takes::boolean(), "One job may have GPUs of several types."),
      Key("enforce_time_limits", &Scheduler::enforce_time_limits, takes::boolean(),
          "A job ends once it has run for its time_limit."),
      Key("cross_node_penalty", &Scheduler::cross_node_penalty, takes::number(1, 1e3),
          "A job with a duration takes so many times as long if its GPUs span nodes."),
      Key("priority", &Scheduler::priority, priority_value(), "These weights order the queue, as Slurm's do."),
      Key("profiling", &Scheduler::profiling, profiling_value(), "The scheduler measures the GPUs' slowdowns so."),
      Key("power", &Scheduler::power, takes::choice<PowerPolicy>(), "The cluster's power_budget is divided so."),
      Key("remote_gpus", &Scheduler::remote_gpus, takes::choice<RemoteGpus>(),
          "A job may use GPUs on other nodes than its CPUs, alone or shared by memory."),
      start_cost_key("start_cost", &Scheduler::start_cost, Seconds(),
                     "A job holds its GPUs without progress for this time when it first starts.", "0"),
      start_cost_key("preemption_cost", &Scheduler::preemption_cost, longest_pause,
                     "A job loses this time when it starts again after a preemption or a failure.", "start_cost"),
      start_cost_key("migration_cost", &Scheduler::migration_cost, longest_pause,
                     "A job loses this time when it moves or is resized.", "preemption_cost"),
      Key("round", &Scheduler::round, takes::quantity<Seconds>({.least = Seconds(1e-3), .most = longest_pause}),
          "The policy decides only at multiples of this time.",
          {.by_default = "the policy's own round, or else to decide at every event"}),
      Key("checkpoint", &Scheduler::checkpoint, job_checkpoint(), "The jobs that have no checkpoint get this one.",
          {.by_default = "none"}),
  };
  return keys;
}

}  // namespace gputwin::inline workloads
