// The output of `sacct --json` and of slurmrestd, from Slurm 21.08 on.

#include "base/limits.hpp"
#include "base/transformed.hpp"
#include "traces/job_traces.hpp"
#include "traces/slurm_record.hpp"

namespace gputwin::traces {
namespace {

/// Newer versions wrap a number in an object that says whether it is set. Older ones write 0 or null when it is not.
std::optional<double> number_at(const Field& parent, std::string_view key) {
  auto field = parent.find(key);
  if (field && field->is_object()) {
    const bool set = !field->has("set") || (*field)["set"].boolean();
    const bool infinite = field->has("infinite") && (*field)["infinite"].boolean();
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

std::string text_at(const Field& parent, std::string_view key) { return parent.has(key) ? parent[key].text() : ""; }

Tres tres_at(const Field& parent, std::string_view key) {
  Tres tres;
  const auto resources = parent.find(key);
  if (!resources) return tres;
  for (const Field& resource : resources->items()) {
    const std::string name = text_at(resource, "name");
    tres.add(lower_case(resource["type"].text() + (name.empty() ? "" : "/" + name)),
             number_at(resource, "count").value_or(0));
  }
  return tres;
}

SlurmRecord record_of(const Field& field) {
  const Field time = field["time"];
  const auto end = time_at(time, "end");
  SlurmRecord record{.id = field["job_id"].label(),
                     .place = "job " + field["job_id"].label(),
                     .user = text_at(field, "user"),
                     .account = text_at(field, "account"),
                     .partition = text_at(field, "partition"),
                     .constraints = text_at(field, "constraints"),
                     .node_list = text_at(field, "nodes"),
                     .heterogeneous = number_at(field.object_at("het"), "job_id").has_value(),
                     .submit = time_at(time, "submission").value_or(Seconds()),
                     .eligible = time_at(time, "eligible"),
                     .start = time_at(time, "start"),
                     .elapsed = time_at(time, "elapsed"),
                     .suspended = time_at(time, "suspended").value_or(Seconds()),
                     .time_limit = time_at(time, "limit", 60),
                     .ended = end.has_value(),
                     .requested = tres_at(field.object_at("tres"), "requested"),
                     .allocated = tres_at(field.object_at("tres"), "allocated")};
  if (!record.submit.positive()) time.fail_at("submission", "every job needs this; give it in seconds since 1970");
  if (!record.elapsed && record.start && end) record.elapsed = *end - *record.start - record.suspended;
  if (const auto states = field.object_at("state").find("current")) {
    const auto listed = states->one_or_many();
    if (!listed.empty()) record.state = listed.front().text();
  }
  return record;
}

}  // namespace

JobEntries read_sacct_json(const Field& jobs, const Field& options) {
  return slurm_jobs(transformed(jobs.items(), record_of), jobs.origin(), options);
}

}  // namespace gputwin::traces
