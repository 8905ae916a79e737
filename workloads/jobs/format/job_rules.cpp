#include "workloads/jobs/format/job_rules.hpp"

#include <algorithm>
#include <map>

#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/gpu_names.hpp"

namespace gputwin::inline workloads {
namespace {

using Test = std::function<bool(const Job&)>;

/// A `*` at the end of the pattern stands for anything.
bool fits_pattern(std::string_view text, std::string_view pattern) {
  return pattern.ends_with('*') ? text.starts_with(pattern.substr(0, pattern.size() - 1)) : text == pattern;
}

Test test_of_value(std::string_view key, const Field& value) {
  if (key == "gpus") return [gpus = value.number(0, limits::gpus)](const Job& job) { return job.gpus == gpus; };
  if (key == "gpu_type" || key == "recorded_on") {
    const auto types = key == "gpu_type" ? &Job::gpu_types : &Job::recorded_on;
    return [types, pattern = lower_case(value.text())](const Job& job) {
      return std::ranges::any_of(job.*types,
                                 [&](const std::string& type) { return fits_pattern(lower_case(type), pattern); });
    };
  }
  static const std::map<std::string_view, std::string Job::*> members{{"id", &Job::id},
                                                                      {"class", &Job::job_class},
                                                                      {"user", &Job::user},
                                                                      {"account", &Job::account},
                                                                      {"partition", &Job::partition}};
  return [member = members.at(key), pattern = value.label()](const Job& job) {
    return fits_pattern(job.*member, pattern);
  };
}

/// Every key must match one of its values.
Test read_match(const Field& field) {
  field.allow({"id", "class", "user", "account", "partition", "gpus", "gpu_type", "recorded_on"});
  std::vector<std::vector<Test>> keys;
  for (const auto& [key, values] : field.members()) {
    std::vector<Test>& tests = keys.emplace_back();
    for (const Field& value : values.one_or_many()) tests.push_back(test_of_value(key, value));
  }
  return [keys](const Job& job) {
    return std::ranges::all_of(keys, [&](const std::vector<Test>& tests) {
      return std::ranges::any_of(tests, [&](const Test& test) { return test(job); });
    });
  };
}

void apply_rule(const Field& rule, std::vector<JobEntry>& entries) {
  rule.allow({"match", "set"});
  const Test matches = read_match(rule.object_at("match"));
  const Field keys = rule["set"];
  if (keys.has("submit")) keys.fail_at("submit", R"(a rule cannot move arrivals; use "arrival_scale")");
  // A mistake is reported even where no job matches.
  JobEntry trial;
  read_job(keys, trial);
  for (JobEntry& entry : entries) {
    if (matches(entry.job)) read_job(keys, entry);
  }
}

void apply_aliases(const Field& field, const Cluster& cluster, std::vector<JobEntry>& entries) {
  GpuNames names(cluster);
  std::map<std::string, std::string> aliases;
  for (const auto& [alias, gpu] : field.members()) {
    if (!names.knows(gpu.text())) gpu.fail("unknown GPU; " + catalogue::suggest_gpu(gpu.text()));
    if (!aliases.emplace(lower_case(alias), gpu.text()).second) gpu.fail("this alias is given twice; keep one");
  }
  const auto rename = [&](std::string& name) {
    if (const auto found = aliases.find(lower_case(name)); found != aliases.end()) name = found->second;
  };
  for (JobEntry& entry : entries) {
    std::ranges::for_each(entry.job.gpu_types, rename);
    std::ranges::for_each(entry.job.recorded_on, rename);
    for (auto& [name, speed] : entry.job.speed) rename(name);
  }
}

}  // namespace

void apply_rules(const Field& jobs, const Cluster& cluster, std::vector<JobEntry>& entries) {
  if (const auto rules = jobs.find("rules")) {
    for (const Field& rule : rules->items()) apply_rule(rule, entries);
  }
  if (const auto aliases = jobs.find("gpu_aliases")) apply_aliases(*aliases, cluster, entries);
}

}  // namespace gputwin::inline workloads
