#include "workloads/jobs/format/job_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/io/quantity_text.hpp"
#include "base/io/values.hpp"
#include "base/limits.hpp"
#include "workloads/jobs/job_model.hpp"
#include "workloads/training/format/training_format.hpp"

namespace gputwin::inline workloads {
namespace {

class ObjectValues final : public JobValues {
 public:
  explicit ObjectValues(const Field& field) : field_(field) {}

  [[nodiscard]] bool has(std::string_view key) const override { return field_.has(key); }
  [[nodiscard]] std::string text(std::string_view key) const override { return field_[key].label(); }
  [[nodiscard]] double number(std::string_view key, double least, double most) const override {
    return field_[key].number(least, most);
  }
  [[nodiscard]] Seconds time(std::string_view key) const override { return field_[key].quantity_or_zero<Seconds>(); }
  [[nodiscard]] Bytes size(std::string_view key) const override { return field_[key].quantity_or_zero<Bytes>(); }
  [[nodiscard]] bool truth(std::string_view key) const override { return field_[key].boolean(); }
  [[noreturn]] void fail(std::string_view key, std::string_view problem_and_mend) const override {
    field_.fail_at(key, problem_and_mend);
  }

 private:
  const Field& field_;
};

template <class Integer>
void read_whole(const JobValues& values, std::string_view key, double least, double most, Integer& value) {
  if (!values.has(key)) return;
  const double number = values.number(key, least, most);
  if (number != std::floor(number)) values.fail(key, "write a whole number");
  value = static_cast<Integer>(number);
}

void read_real(const JobValues& values, std::string_view key, double least, double most, double& value) {
  if (values.has(key)) value = values.number(key, least, most);
}

template <class Time>
void read_time(const JobValues& values, std::string_view key, Time& value) {
  if (!values.has(key)) return;
  const Seconds time = values.time(key);
  if (time > Seconds(limits::job_seconds)) values.fail(key, "this is over 300 years; check the number and its unit");
  value = time;
}

void read_needs(const JobValues& values, Job& job) {
  read_real(values, "gpus", 0, limits::gpus, job.gpus);
  if (job.gpus > 1 && job.gpus != std::floor(job.gpus)) {
    values.fail("gpus", "write a whole number, or a share of one GPU such as 0.5");
  }
  if (job.gpus > 0 && job.gpus < 0.001) values.fail("gpus", "the least share of a GPU is 0.001");
  read_real(values, "cpus", 0, 1e9, job.cpus);
  read_whole(values, "nodes", 1, limits::gpus, job.nodes);
  read_whole(values, "recorded_nodes", 1, limits::gpus, job.recorded_nodes);
  read_whole(values, "max_gpus", 1, limits::gpus, job.max_gpus);
  read_whole(values, "max_batch", 1, limits::batch, job.max_batch);
  read_real(values, "noise_scale", 1e-3, 1e12, job.noise_scale);
  if (values.has("memory")) job.memory = values.size("memory");
  if (values.has("gpu_memory")) job.gpu_memory = values.size("gpu_memory");
}

void write_needs(const Job& job, Json& json) {
  if (job.cpus > 0) json.set("cpus", job.cpus);
  if (job.memory.positive()) json.set("memory", exact_text(job.memory));
  if (job.nodes > 0) json.set("nodes", job.nodes);
  if (!job.gpu_types.empty()) json.set("gpu_type", job.gpu_types);
  if (job.gpu_memory.positive()) json.set("gpu_memory", exact_text(job.gpu_memory));
  if (job.max_gpus > 0) json.set("max_gpus", job.max_gpus);
  if (job.max_batch > 0) json.set("max_batch", job.max_batch);
  if (job.noise_scale > 0) json.set("noise_scale", job.noise_scale);
}

void read_sharing(const JobValues& values, Job& job) {
  if (values.has("copy_bytes")) job.traffic.copied = values.size("copy_bytes");
  read_real(values, "gpu_calls", 0, 1e15, job.traffic.calls);
  if (values.has("pageable")) job.traffic.pageable = values.truth("pageable");
  if (values.has("interactive")) job.interactive = values.truth("interactive");
}

std::vector<JobPhase> read_phases(const Field& field) {
  std::vector<JobPhase> phases;
  for (const Field& item : field.one_or_many()) {
    item.allow({"cpu", "gpu"});
    for (const auto& [where, given] : item.members()) {
      const auto length = given.quantity<Seconds>();
      if (length < Seconds(1e-3) || length > Seconds(limits::job_seconds))
        given.fail("a phase lasts from 1ms to 300 years");
      phases.push_back({where == "gpu", length});
    }
  }
  if (std::ranges::none_of(phases, &JobPhase::on_gpu))
    field.fail(R"(list the phases, like [{"cpu": "30s"}, {"gpu": "10s"}])");
  return phases;
}

void write_sharing(const Job& job, Json& json) {
  if (!job.resources.empty()) json.set("resource", job.resources);
  if (job.traffic.copied.positive()) json.set("copy_bytes", exact_text(job.traffic.copied));
  if (job.traffic.calls > 0) json.set("gpu_calls", job.traffic.calls);
  if (job.traffic.pageable) json.set("pageable", true);
  if (job.interactive) json.set("interactive", true);
  if (job.phases.empty()) return;
  Json phases = Json::array();
  for (const JobPhase& phase : job.phases)
    phases.push(Json::object({{phase.on_gpu ? "gpu" : "cpu", phase.length.value()}}));
  json.set("phases", std::move(phases));
}

std::vector<std::string> read_names(const Field& field) {
  std::vector<std::string> names;
  for (const Field& item : field.one_or_many())
    std::ranges::move(split_names(item.text(), '|'), std::back_inserter(names));
  return names;
}

constexpr auto labels = std::to_array<std::pair<std::string_view, std::string Job::*>>({{"id", &Job::id},
                                                                                        {"class", &Job::job_class},
                                                                                        {"user", &Job::user},
                                                                                        {"account", &Job::account},
                                                                                        {"partition", &Job::partition},
                                                                                        {"command", &Job::command}});

}  // namespace

JobGuess job_guess(std::string_view key, std::string text) {
  return std::make_shared<const Assumption>(Assumption{std::move(text), std::string(key)});
}

JobEntry& JobEntries::add_recorded(std::string_view id, Seconds submit, Seconds duration) {
  return entries.emplace_back(JobEntry{
      .job = {.id = std::string(id), .submit = submit, .duration = duration}, .has_duration = true, .recorded = true});
}

void JobEntries::skip(std::string_view reason, std::string_view place) {
  auto rows = std::ranges::find(skipped, reason, &SkippedRows::reason);
  if (rows == skipped.end()) rows = skipped.insert(rows, {std::string(reason), 0, std::string(place)});
  ++rows->count;
}

void JobEntries::start_at_zero() {
  Seconds first = Seconds::unlimited();
  for (const JobEntry& entry : entries) first = std::min(first, entry.job.submit);
  for (JobEntry& entry : entries) entry.job.submit -= first;
}

std::span<const std::string_view> job_keys() {
  static constexpr auto keys = std::to_array<std::string_view>(
      {"id",         "submit",     "gpus",          "duration", "speed",       "training",    "steps",
       "time_limit", "class",      "cpus",          "memory",   "nodes",       "gpu_type",    "gpu_memory",
       "max_gpus",   "max_batch",  "noise_scale",   "user",     "account",     "partition",   "priority",
       "weight",     "checkpoint", "recorded_wait", "command",  "replicas",    "gpu_busy",    "resource",
       "phases",     "copy_bytes", "gpu_calls",     "pageable", "interactive", "recorded_on", "recorded_nodes"});
  return keys;
}

void read_plain_job_keys(const JobValues& values, JobEntry& entry) {
  Job& job = entry.job;
  for (const auto& [key, member] : labels) {
    if (values.has(key)) job.*member = values.text(key);
  }
  read_time(values, "submit", job.submit);
  read_time(values, "duration", job.duration);
  read_time(values, "time_limit", job.time_limit);
  read_time(values, "recorded_wait", job.recorded_wait);
  // As in Slurm, a limit of zero is no limit.
  if (job.time_limit == Seconds()) job.time_limit.reset();
  if (values.has("duration")) {
    if (values.has("training")) values.fail("duration", R"(a job has a "duration" or a "training"; keep one)");
    entry.has_duration = true;
    entry.training.reset();
    // A rule's duration replaces the recorded one, and is at speed 1 unless the rule says otherwise.
    entry.recorded = false;
    job.recorded_on.clear();
  }
  read_needs(values, job);
  read_sharing(values, job);
  read_whole(values, "steps", 1, 1e15, job.steps);
  read_whole(values, "replicas", 1, limits::jobs, entry.replicas);
  read_real(values, "priority", -1e12, 1e12, job.priority);
  read_real(values, "weight", 1e-3, 1e3, job.weight);
  read_real(values, "gpu_busy", 1e-3, 1, job.gpu_busy);
  std::erase_if(entry.guesses, [&](const JobGuess& guess) { return values.has(guess->key); });
}

void read_job(const Field& field, JobEntry& entry) {
  field.allow(job_keys());
  read_plain_job_keys(ObjectValues(field), entry);
  Job& job = entry.job;
  if (const auto speeds = field.find("speed")) {
    job.speed.clear();
    for (const auto& [name, speed] : speeds->members()) job.speed.emplace_back(name, speed.number(0, most_job_speed));
  }
  if (const auto types = field.find("gpu_type")) job.gpu_types = read_names(*types);
  if (const auto devices = field.find("recorded_on")) job.recorded_on = read_names(*devices);
  if (const auto resources = field.find("resource")) job.resources = read_names(*resources);
  if (const auto phases = field.find("phases")) job.phases = read_phases(*phases);
  if (const auto checkpoint = field.find("checkpoint")) job.checkpoint = job_checkpoint().read(*checkpoint);
  if (const auto training = field.find("training")) {
    entry.training = training->is_text() ? Field::of_file(training->path()) : *training;
  }
}

JobEntries read_job_objects(const Field& list) {
  JobEntries trace;
  for (const Field& item : list.items()) read_job(item, trace.entries.emplace_back());
  return trace;
}

Json write_skipped(const std::vector<SkippedRows>& skipped) {
  Json json = Json::array();
  for (const SkippedRows& rows : skipped) {
    json.push(Json::object({{"reason", rows.reason}, {"count", rows.count}, {"first", rows.first}}));
  }
  return json;
}

Json write_job(const Job& job, const Cluster& cluster) {
  Json json = Json::object();
  for (const auto& [key, member] : labels) {
    if (!(job.*member).empty()) json.set(key, job.*member);
  }
  json.set("submit", job.submit.value()).set("gpus", job.gpus);
  if (job.model) {
    Json training = write_training(job.model->forms.front().training, cluster);
    training.set_path("plan.dp", {});
    json.set("training", std::move(training));
  } else {
    json.set("duration", job.duration.value());
  }
  if (job.steps > 0) json.set("steps", job.steps);
  if (!job.speed.empty()) {
    Json speeds = Json::object();
    for (const auto& [name, speed] : job.speed) speeds.set(name, speed);
    json.set("speed", std::move(speeds));
  }
  if (job.time_limit) json.set("time_limit", job.time_limit->value());
  if (job.recorded_wait) json.set("recorded_wait", job.recorded_wait->value());
  if (!job.recorded_on.empty()) json.set("recorded_on", job.recorded_on);
  if (job.recorded_nodes > 0) json.set("recorded_nodes", job.recorded_nodes);
  if (job.checkpoint) json.set("checkpoint", job_checkpoint().write(*job.checkpoint));
  if (job.priority != 0) json.set("priority", job.priority);
  if (job.weight != 1) json.set("weight", job.weight);
  if (job.gpu_busy != 1) json.set("gpu_busy", job.gpu_busy);
  write_needs(job, json);
  write_sharing(job, json);
  return json;
}

}  // namespace gputwin::inline workloads
