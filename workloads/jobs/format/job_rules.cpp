#include <algorithm>
#include <functional>
#include <map>

#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/gpu_names.hpp"
#include "workloads/jobs/format/job_format.hpp"

namespace gputwin::inline workloads {
namespace {

/// A job must pass every test.
using JobMatch = std::vector<std::function<bool(const Job&)>>;

/// A `*` at the end of the pattern stands for anything.
bool fits_pattern(std::string_view text, std::string_view pattern) {
  return pattern.ends_with('*') ? text.starts_with(pattern.substr(0, pattern.size() - 1)) : text == pattern;
}

/// The key takes one value or a list of alternatives. `fits` compares a job with one of them.
template <class T, class Fits>
Key<JobMatch> match_key(std::string_view name, const Value<T>& value, std::string_view meaning, Fits fits) {
  const Value<std::vector<T>> choices = takes::one_or_many(value);
  const auto read = [choices, fits](const Field& field, JobMatch& match, auto& /*context*/) {
    match.emplace_back([fits, wanted = choices.read(field)](const Job& job) {
      return std::ranges::any_of(wanted, [&](const T& choice) { return fits(job, choice); });
    });
  };
  return {name, choices.schema, meaning, {.by_default = "any"}, read};
}

Key<JobMatch> label_match_key(std::string_view name, std::string Job::* label) {
  return match_key(name, takes::label(), "The job has one of these names, where a last * stands for anything.",
                   [label](const Job& job, const std::string& wanted) { return fits_pattern(job.*label, wanted); });
}

Key<JobMatch> type_match_key(std::string_view name, std::vector<std::string> Job::* types) {
  Value<std::string> pattern = takes::text();
  pattern.read = [](const Field& field) { return lower_case(field.text()); };
  return match_key(name, pattern, "The job names one of these GPUs, where a last * stands for anything.",
                   [types](const Job& job, const std::string& wanted) {
                     const auto fits = [&](const std::string& type) { return fits_pattern(lower_case(type), wanted); };
                     return std::ranges::any_of(job.*types, fits);
                   });
}

const Keys<JobMatch>& job_match_keys() {
  const auto has_gpus = [](const Job& job, double wanted) { return job.gpus == wanted; };
  static const Keys<JobMatch> keys(
      "job_match", label_match_key("id", &Job::id), label_match_key("class", &Job::job_class),
      label_match_key("user", &Job::user), label_match_key("account", &Job::account),
      label_match_key("partition", &Job::partition),
      match_key("gpus", takes::number(0, limits::gpus), "The job asks for one of these numbers of GPUs.", has_gpus),
      type_match_key("gpu_type", &Job::gpu_types), type_match_key("recorded_on", &Job::recorded_on));
  return keys;
}

void read_job_match(const Field& field, JobMatch& match, const std::monostate& /*context*/) {
  // A null would count as an absent key, and so widen the rule.
  for (const auto& [key, value] : field.members()) {
    if (!field.has(key)) value.fail("write a value or a list of values, or remove this key");
  }
  job_match_keys().read(field, match);
}

/// The rule's `set` is read anew for each job that it applies to.
const Keys<JobMatch>& job_rule_keys() {
  using Row = Key<JobMatch>;
  static const Keys<JobMatch> keys(
      "job_rule",
      Row("match", job_match_keys().schema(), "The rule is for the jobs that match every key of this.",
          {.by_default = "every job"}, read_job_match),
      Row("set", schemas::with(job_keys().schema(), "not", Json::object({{"required", std::vector{"submit"}}})),
          "The jobs get these keys, which may be any but submit.", {.required = true}));
  return keys;
}

}  // namespace

void apply_job_rules(const Field& rules, std::vector<JobEntry>& entries) {
  for (const Field& rule : rules.items()) {
    JobMatch match;
    job_rule_keys().read(rule, match);
    const Field keys = rule["set"];
    if (keys.has("submit")) keys.fail_at("submit", R"(a rule cannot move arrivals; use "arrival_scale")");
    // A mistake is reported even where no job matches.
    JobEntry trial;
    read_job(keys, trial);
    for (JobEntry& entry : entries) {
      if (std::ranges::all_of(match, [&](const auto& test) { return test(entry.job); })) read_job(keys, entry);
    }
  }
}

Schema job_rule_schema() { return job_rule_keys().schema(); }

void apply_gpu_aliases(const Field& aliases, const Cluster& cluster, std::vector<JobEntry>& entries) {
  GpuNames names(cluster);
  std::map<std::string, std::string> meant;
  for (const auto& [alias, gpu] : aliases.members()) {
    if (!names.knows(gpu.text())) gpu.fail("unknown GPU; " + catalogue::suggest_gpu(gpu.text()));
    const bool is_new = meant.emplace(lower_case(alias), gpu.text()).second;
    if (!is_new) gpu.fail("this alias is given twice; keep one");
  }
  const auto rename = [&](std::string& name) {
    if (const auto found = meant.find(lower_case(name)); found != meant.end()) name = found->second;
  };
  for (JobEntry& entry : entries) {
    std::ranges::for_each(entry.job.gpu_types, rename);
    std::ranges::for_each(entry.job.recorded_on, rename);
    for (auto& [name, speed] : entry.job.speed) rename(name);
  }
}

}  // namespace gputwin::inline workloads
