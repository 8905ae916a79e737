#include "workloads/jobs/format/job_rules.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "base/io/keys.hpp"
#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/gpu_names.hpp"
#include "workloads/jobs/format/job_format.hpp"

namespace gputwin::inline workloads {
namespace {

using JobTest = std::function<bool(const Job&)>;
/// A job must pass one test of each list.
using JobMatch = std::vector<std::vector<JobTest>>;

/// A `*` at the end of the pattern stands for anything.
bool fits_pattern(std::string_view text, std::string_view pattern) {
  return pattern.ends_with('*') ? text.starts_with(pattern.substr(0, pattern.size() - 1)) : text == pattern;
}

/// The key takes one value or a list of alternatives. `fits` compares a job with one of them.
template <class T, class Fits>
Key<JobMatch> match_key(std::string_view name, const Value<T>& value, std::string_view meaning, Fits fits) {
  const auto read = [value, fits](const Field& field, JobMatch& match, auto& /*context*/) {
    std::vector<JobTest>& tests = match.emplace_back();
    for (const Field& item : field.one_or_many())
      tests.emplace_back([fits, wanted = value.read(item)](const Job& job) { return fits(job, wanted); });
  };
  return {name, schemas::one_or_many(value.schema), meaning, {.by_default = "any"}, read};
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
  static const Keys<JobMatch> keys("job_match", [] {
    std::vector<Key<JobMatch>> rows;
    for (const JobLabel& label : job_labels()) {
      const auto fits = [&label](const Job& job, const std::string& wanted) {
        return fits_pattern(job.*label.member, wanted);
      };
      rows.push_back(match_key(label.key, takes::label(),
                               "The job has one of these names, where a last * stands for anything.", fits));
    }
    rows.push_back(match_key("gpus", takes::number(0, limits::gpus), "The job asks for one of these numbers of GPUs.",
                             [](const Job& job, double wanted) { return job.gpus == wanted; }));
    rows.push_back(type_match_key("gpu_type", &Job::gpu_types));
    rows.push_back(type_match_key("recorded_on", &Job::recorded_on));
    return rows;
  }());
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
      Row("set",
          schemas::with(schemas::any_of({job_schema()}), "not", Json::object({{"required", std::vector{"submit"}}})),
          "The jobs get these keys, which may be any but submit.", {.required = true}));
  return keys;
}

bool is_matched(const Job& job, const JobMatch& match) {
  return std::ranges::all_of(match, [&](const std::vector<JobTest>& tests) {
    return std::ranges::any_of(tests, [&](const JobTest& test) { return test(job); });
  });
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
      if (is_matched(entry.job, match)) read_job(keys, entry);
    }
  }
}

bool some_rule_denies_gpus(const Field& rules) {
  return std::ranges::any_of(rules.items(), [](const Field& rule) {
    const auto gpus = rule["set"].find("gpus");
    return gpus && gpus->number(0, limits::gpus) == 0;
  });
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
