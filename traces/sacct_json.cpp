// The output of `sacct --json` and of slurmrestd, from Slurm 21.08 on.

#include <fmt/format.h>

#include "core/limits.hpp"
#include "traces/readers.hpp"
#include "traces/slurm_record.hpp"

namespace gputwin {
namespace {

/// Newer versions wrap a number in an object that says whether it is set. Older ones write 0 or null when it is not.
std::optional<double> number_at(const Field& parent, std::string_view key) {
  auto field = parent.find(key);
  if (field && field->is_object()) {
    bool set = true;
    bool infinite = false;
    field->read("set", set);
    field->read("infinite", infinite);
    field = set && !infinite ? field->find("number") : std::nullopt;
  }
  const double number = field ? field->number(-1e20, 1e20) : 0;
  // The two largest 32-bit values mean "no value" and "infinite".
  constexpr double no_value = 4294967294;
  return number > 0 && number < no_value ? std::optional(number) : std::nullopt;
}

std::optional<Seconds> time_at(const Field& parent, std::string_view key, double unit = 1) {
  const auto number = number_at(parent, key);
  return number && *number * unit <= limits::job_seconds ? std::optional(Seconds(*number * unit)) : std::nullopt;
}

SlurmRecord record_of(const Field& field) {
  const Field time = field["time"];
  SlurmRecord record{.job = {.id = field["job_id"].label(), .gpus = 0, .time_limit = time_at(time, "limit", 60)},
                     .submit = time_at(time, "submission").value_or(Seconds()),
                     .eligible = time_at(time, "eligible"),
                     .start = time_at(time, "start"),
                     .elapsed = time_at(time, "elapsed"),
                     .ended = time_at(time, "end").has_value()};
  if (!record.submit.positive()) time.fail_at("submission", "every job needs this; give it in seconds since 1970");
  field.read("user", record.job.user);
  field.read("account", record.job.account);
  field.read("partition", record.job.partition);
  if (const auto states = field.object_at("state").find("current")) {
    const auto listed = states->one_or_many();
    if (!listed.empty()) record.state = listed.front().text();
  }
  if (const auto resources = field.object_at("tres").find("allocated")) {
    for (const Field& resource : resources->items()) {
      std::string name;
      resource.read("name", name);
      record.add_resource(resource["type"].text() + (name.empty() ? "" : "/" + name),
                          number_at(resource, "count").value_or(0));
    }
  }
  return record;
}

}  // namespace

Trace read_sacct_json(const Field& jobs) {
  SlurmTrace trace(jobs.origin());
  for (const Field& field : jobs.items()) {
    SlurmRecord record = record_of(field);
    const std::string place = "job " + record.job.id;
    trace.add(std::move(record), place);
  }
  return trace.finish();
}

}  // namespace gputwin
