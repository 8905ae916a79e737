#include "workloads/jobs/format/scheduler_format.hpp"

#include "base/io/quantity_text.hpp"
#include "base/io/values.hpp"

namespace gputwin::inline workloads {
namespace {

void read_number(const Field& field, std::string_view key, double least, double most, double& value) {
  if (const auto given = field.find(key)) value = given->number(least, most);
}

void read_time(const Field& field, std::string_view key, Seconds& value) {
  if (const auto given = field.find(key)) value = given->quantity_or_zero<Seconds>();
}

/// What falls due in between is replayed step by step, so a vast pause would take long to get through.
void check_pauses(const Field& field, std::initializer_list<std::string_view> keys) {
  constexpr Seconds longest = hours(30 * 24);
  for (const std::string_view key : keys) {
    if (field.has(key) && field[key].quantity_or_zero<Seconds>() > longest)
      field.fail_at(key, "this is over 30 days; check the number and its unit");
  }
}

PriorityWeights read_priority(const Field& field) {
  field.allow({"age", "fair_share", "max_age", "half_life", "shares"});
  PriorityWeights weights;
  read_number(field, "age", 0, 1e12, weights.age);
  read_number(field, "fair_share", 0, 1e12, weights.fair_share);
  field.read("max_age", weights.max_age);
  field.read("half_life", weights.half_life);
  for (const auto& [name, share] : field.object_at("shares").members()) weights.shares[name] = share.number(1e-6, 1e12);
  return weights;
}

Profiling read_profiling(const Field& field) {
  field.allow({"interval", "duration", "noise"});
  Profiling profiling;
  field.read("interval", profiling.interval);
  read_time(field, "duration", profiling.duration);
  read_number(field, "noise", 0, 0.5, profiling.noise);
  if (profiling.interval < Seconds(1)) field.fail_at("interval", "measure at most once a second; check the unit");
  if (profiling.duration >= profiling.interval) {
    field.fail_at("duration", R"(this leaves no time for jobs; make it shorter than the "interval")");
  }
  return profiling;
}

Gang read_gang(const Field& field) {
  field.allow({"slice", "switch", "loss", "slots", "message_time", "jitter", "switch_cost", "watch"});
  check_pauses(field, {"slice", "message_time", "jitter", "switch_cost"});
  Gang gang;
  field.read("slice", gang.slice);
  field.read("switch", gang.method);
  read_number(field, "loss", 0, 0.5, gang.loss);
  field.read("slots", gang.slots, 1, 64);
  read_time(field, "message_time", gang.message_time);
  read_time(field, "jitter", gang.jitter);
  read_time(field, "switch_cost", gang.switch_cost);
  field.read("watch", gang.watch);
  if (gang.slice < Seconds(1e-3)) field.fail_at("slice", "use a slice of 1ms or more");
  if (gang.watch < Seconds(1)) field.fail_at("watch", "watch for 1s or more");
  return gang;
}

Json write_gang(const Gang& gang) {
  return Json::object({{"slice", exact_text(gang.slice)},
                       {"switch", name_of(gang.method)},
                       {"loss", gang.loss},
                       {"slots", gang.slots},
                       {"message_time", exact_text(gang.message_time)},
                       {"jitter", exact_text(gang.jitter)},
                       {"switch_cost", exact_text(gang.switch_cost)},
                       {"watch", exact_text(gang.watch)}});
}

void read_policy_keys(const Field& field, Scheduler& scheduler) {
  if (const auto thresholds = field.find("thresholds")) {
    scheduler.thresholds.clear();
    for (const Field& item : thresholds->one_or_many()) {
      const auto threshold = item.quantity<Seconds>();
      if (!scheduler.thresholds.empty() && threshold <= scheduler.thresholds.back())
        item.fail("list them in rising order");
      scheduler.thresholds.push_back(threshold);
    }
  }
  if (const auto ratio = field.find("promote_after")) scheduler.promote_after = ratio->number(0.01, 1e6);
  read_time(field, "reallocation_interval", scheduler.reallocation_interval);
  read_number(field, "fairness_power", -5, 1, scheduler.fairness_power);
  if (scheduler.fairness_power == 0) field.fail_at("fairness_power", "at 0 all goodputs count alike; use -0.5 or 1");
  read_number(field, "queue_penalty", 1.001, 1e3, scheduler.queue_penalty);
  field.read("probe_steps", scheduler.probe_steps, 1, 1'000'000);
  field.read("remote_gpus", scheduler.remote_gpus);
  scheduler.gang = read_gang(field.object_at("gang"));
}

Json write_priority(const PriorityWeights& weights) {
  Json shares = Json::object();
  for (const auto& [name, share] : weights.shares) shares.set(name, share);
  return Json::object({{"age", weights.age},
                       {"fair_share", weights.fair_share},
                       {"max_age", exact_text(weights.max_age)},
                       {"half_life", exact_text(weights.half_life)},
                       {"shares", shares}});
}

}  // namespace

Scheduler read_scheduler(const Field& field) {
  field.allow({"policy",
               "placement",
               "round",
               "sticky",
               "heterogeneity_aware",
               "mix_gpu_types",
               "enforce_time_limits",
               "start_cost",
               "preemption_cost",
               "migration_cost",
               "cross_node_penalty",
               "priority",
               "checkpoint",
               "profiling",
               "power",
               "thresholds",
               "promote_after",
               "reallocation_interval",
               "fairness_power",
               "queue_penalty",
               "probe_steps",
               "remote_gpus",
               "gang"});
  check_pauses(field, {"round", "preemption_cost", "migration_cost"});
  Scheduler scheduler{.priority = read_priority(field.object_at("priority")),
                      .profiling = read_profiling(field.object_at("profiling"))};
  field.read("policy", scheduler.policy);
  field.read("placement", scheduler.placement);
  field.read("round", scheduler.round);
  if (scheduler.round && *scheduler.round < Seconds(1e-3)) field.fail_at("round", "use a round of 1ms or more");
  field.read("sticky", scheduler.sticky);
  field.read("heterogeneity_aware", scheduler.heterogeneity_aware);
  field.read("mix_gpu_types", scheduler.mix_gpu_types);
  field.read("enforce_time_limits", scheduler.enforce_time_limits);
  read_time(field, "start_cost", scheduler.start_cost);
  scheduler.preemption_cost = scheduler.start_cost;
  read_time(field, "preemption_cost", scheduler.preemption_cost);
  scheduler.migration_cost = scheduler.preemption_cost;
  read_time(field, "migration_cost", scheduler.migration_cost);
  scheduler.states_start_costs = field.has("start_cost") || field.has("preemption_cost") || field.has("migration_cost");
  read_number(field, "cross_node_penalty", 1, 1e3, scheduler.cross_node_penalty);
  if (const auto checkpoint = field.find("checkpoint")) scheduler.checkpoint = job_checkpoint().read(*checkpoint);
  field.read("power", scheduler.power);
  read_policy_keys(field, scheduler);
  return scheduler;
}

Json write_scheduler(const Scheduler& scheduler) {
  Json profiling =
      Json::object({{"duration", exact_text(scheduler.profiling.duration)}, {"noise", scheduler.profiling.noise}});
  if (scheduler.profiling.interval < Seconds::unlimited())
    profiling.set("interval", exact_text(scheduler.profiling.interval));
  Json thresholds = Json::array();
  for (const Seconds threshold : scheduler.thresholds) thresholds.push(exact_text(threshold));
  Json json = Json::object({{"policy", scheduler.policy},
                            {"placement", scheduler.placement},
                            {"sticky", scheduler.sticky},
                            {"heterogeneity_aware", scheduler.heterogeneity_aware},
                            {"mix_gpu_types", scheduler.mix_gpu_types},
                            {"enforce_time_limits", scheduler.enforce_time_limits},
                            {"cross_node_penalty", scheduler.cross_node_penalty},
                            {"priority", write_priority(scheduler.priority)},
                            {"profiling", profiling},
                            {"power", name_of(scheduler.power)},
                            {"thresholds", thresholds},
                            {"reallocation_interval", exact_text(scheduler.reallocation_interval)},
                            {"fairness_power", scheduler.fairness_power},
                            {"queue_penalty", scheduler.queue_penalty},
                            {"probe_steps", scheduler.probe_steps},
                            {"remote_gpus", name_of(scheduler.remote_gpus)},
                            {"gang", write_gang(scheduler.gang)}});
  // Costs that nobody stated stay unstated, so that a stored scenario's result lists the same guess.
  if (scheduler.states_start_costs ||
      (scheduler.start_cost + scheduler.preemption_cost + scheduler.migration_cost).positive()) {
    json.set("start_cost", exact_text(scheduler.start_cost))
        .set("preemption_cost", exact_text(scheduler.preemption_cost))
        .set("migration_cost", exact_text(scheduler.migration_cost));
  }
  if (scheduler.round) json.set("round", exact_text(*scheduler.round));
  if (scheduler.checkpoint) json.set("checkpoint", job_checkpoint().write(*scheduler.checkpoint));
  if (scheduler.promote_after) json.set("promote_after", scheduler.promote_after);
  return json;
}

Schema scheduler_schema() { return schemas::literal(Json::object()); }

}  // namespace gputwin::inline workloads
