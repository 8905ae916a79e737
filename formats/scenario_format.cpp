#include "formats/scenario_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/io/assumption_format.hpp"
#include "base/io/files.hpp"
#include "base/io/version.hpp"
#include "formats/job_list_format.hpp"
#include "formats/warnings.hpp"
#include "hardware/catalogue/calibration.hpp"
#include "hardware/format/cluster_format.hpp"
#include "traces/execution/execution_traces.hpp"
#include "workloads/collective/collective_format.hpp"
#include "workloads/jobs/format/scheduler_format.hpp"
#include "workloads/replay/replay_format.hpp"
#include "workloads/training/format/training_format.hpp"

namespace gputwin::inline formats {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view cluster_prefix = "cluster.";

/// A file's JSON, with the user's overrides.
class Document {
 public:
  explicit Document(const fs::path& path) : path_(path), json_(Json::parse(read_text_file(path), path.string())) {}

  /// `skipped` is the part of the key that leads to this file.
  void override_with(std::string_view assignment, std::string_view skipped = "") {
    const std::size_t equals = assignment.find('=');
    try {
      if (equals == std::string_view::npos) throw InputError("write KEY=VALUE, like training.plan.tp=4");
      const std::string_view key = trimmed(assignment.substr(0, equals)).substr(skipped.size());
      json_.set_path(key, Json::parse_or_text(trimmed(assignment.substr(equals + 1))));
      typed_keys_.emplace_back(key);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: --set {}: {}", path_.string(), printable(assignment), error.what()));
    }
  }

  [[nodiscard]] Field root() const {
    return {json_, path_.string() + (typed_keys_.empty() ? "" : " (with --set)"), path_.parent_path(), typed_keys_};
  }

 private:
  fs::path path_;
  Json json_;
  std::vector<std::string> typed_keys_;
};

void check_keys(const Field& field) {
  check_version(field, scenario_version);
  field.allow({"$schema", "version", "name", "seed", "cluster", "training", "collective", "jobs", "scheduler", "replay",
               "assumed", "checksum"});
}

/// A stored scenario has its trace's jobs inlined, so it also keeps what the trace's reader guessed.
JobList read_jobs_and_guesses(const Field& field, const Scenario& scenario) {
  JobList list = read_job_list(field, scenario.cluster, scenario.seed);
  for (Assumption& stored : read_assumptions(field)) {
    if (std::ranges::find(list.assumed, stored) == list.assumed.end()) list.assumed.push_back(std::move(stored));
  }
  return list;
}

Scenario read_with_cluster(const Field& field, const Field& cluster) {
  constexpr std::int64_t largest_exact_integer = std::int64_t{1} << 53;
  Scenario scenario{.cluster = read_cluster(cluster)};
  field.read("name", scenario.name);
  if (const auto seed = field.find("seed")) scenario.seed = seed->large_integer(0, largest_exact_integer);
  if (std::ranges::count(
          std::array{field.has("training"), field.has("collective"), field.has("jobs"), field.has("replay")}, true) !=
      1) {
    field.fail_at("training",
                  R"(a scenario has one workload; give either "training", "collective", "jobs" or "replay")");
  }
  if (field.has("scheduler") && !field.has("jobs")) field.fail_at("scheduler", R"(this applies to "jobs"; remove it)");
  if (field.has("assumed") && !field.has("jobs"))
    field.fail_at("assumed", R"(this applies to "jobs"; move it into "cluster" or "training")");
  if (const auto replay = field.find("replay")) {
    scenario.workload = read_replay(*replay, scenario.cluster);
  } else if (const auto training = field.find("training")) {
    scenario.workload = read_training(*training, scenario.cluster);
  } else if (field.has("jobs")) {
    scenario.workload = read_jobs_and_guesses(field, scenario);
  } else {
    scenario.workload = read_collective(field["collective"], scenario.cluster);
  }
  scenario.warnings = warnings_about(scenario);
  std::ranges::copy(calibration_warnings(scenario.cluster), std::back_inserter(scenario.warnings));
  if (auto* replay = std::get_if<TraceReplay>(&scenario.workload)) traces::load_execution_traces(*replay);
  return scenario;
}

void settle_choices(Training& training, const Cluster& cluster) {
  training.assumed.clear();
  Training chosen = training;
  chosen.attention = Attention::automatic;
  const auto is_chosen_anyway = [&](GpuId gpu) {
    return chosen.attention_on(cluster.type_of(gpu)) == training.attention;
  };
  if (std::ranges::all_of(training.plan.gpus(), is_chosen_anyway)) training.attention = Attention::automatic;
}

}  // namespace

Scenario read_scenario(const Field& field) {
  check_keys(field);
  const Field cluster = field["cluster"];
  return read_with_cluster(field, cluster.is_text() ? Field::of_file(cluster.path()) : cluster);
}

Scenario open_scenario(const fs::path& path, const std::vector<std::string>& overrides) {
  Document document(path);
  std::optional<Document> cluster_file;
  for (const std::string& assignment : overrides) {
    const auto cluster = document.root().find("cluster");
    if (assignment.starts_with(cluster_prefix) && cluster && cluster->is_text()) {
      if (!cluster_file) cluster_file.emplace(cluster->path());
      cluster_file->override_with(assignment, cluster_prefix);
    } else {
      if (assignment.starts_with("cluster=")) cluster_file.reset();
      document.override_with(assignment);
    }
  }
  const Field root = document.root();
  if (!cluster_file) return read_scenario(root);
  check_keys(root);
  return read_with_cluster(root, cluster_file->root());
}

Scenario make_scenario(Json document, const fs::path& folder) {
  return read_scenario({std::move(document), "the scenario", folder});
}

Scenario as_it_runs(Scenario scenario) {
  if (auto* training = std::get_if<Training>(&scenario.workload)) settle_choices(*training, scenario.cluster);
  if (auto* list = std::get_if<JobList>(&scenario.workload)) {
    list->assumed.clear();
    list->scheduler.states_start_costs = true;
  }
  scenario.cluster.assumed.clear();
  for (NodeGroup& group : scenario.cluster.groups) {
    group.assumed.clear();
    group.host_power = {};
  }
  return scenario;
}

Json write_scenario(const Scenario& scenario) {
  Json json = Json::object({{"version", scenario_version},
                            {"name", scenario.name},
                            {"seed", static_cast<std::int64_t>(scenario.seed)},
                            {"cluster", write_cluster(scenario.cluster)}});
  if (const auto* training = std::get_if<Training>(&scenario.workload)) {
    return json.set("training", write_training(*training, scenario.cluster));
  }
  if (const auto* list = std::get_if<JobList>(&scenario.workload)) {
    json.set("scheduler", write_scheduler(list->scheduler)).set("jobs", write_jobs(*list, scenario.cluster));
    write_assumptions(json, list->assumed);
    return json;
  }
  if (const auto* replay = std::get_if<TraceReplay>(&scenario.workload))
    return json.set("replay", write_replay(*replay));
  return json.set("collective", write_collective(std::get<CollectiveBenchmark>(scenario.workload)));
}

}  // namespace gputwin::inline formats
