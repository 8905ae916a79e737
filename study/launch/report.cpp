#include "study/launch/report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/io/text_table.hpp"
#include "study/launch/rules.hpp"
#include "study/launch/slurm_job.hpp"
#include "workloads/training/plan.hpp"

namespace gputwin::study {
namespace {

constexpr const char* script_name = "launch.sbatch";
constexpr const char* deepspeed_name = "ds_config.json";
constexpr const char* nanotron_name = "nanotron.json";

struct Launch {
  LaunchRecipe recipe;
  std::string script;
  std::vector<std::string> assumed;
};

const Training& training_of(const Scenario& scenario) { return std::get<Training>(scenario.workload); }

std::string_view obstacle_of(const Scenario& scenario) {
  const Training& training = training_of(scenario);
  return launch_obstacle(training, training.plan, scenario.cluster);
}

std::optional<Launch> launch_of(const Scenario& scenario) {
  if (!obstacle_of(scenario).empty()) return std::nullopt;
  const Training& training = training_of(scenario);
  const std::vector<JobComponent> components = job_components(rank_order(training.plan), scenario.cluster);
  Launch launch{.recipe = launch_recipe(training, scenario.cluster),
                .assumed = assumptions_of(components, scenario.cluster)};
  launch.script = sbatch_script(scenario.name, training, launch.recipe, components);
  return launch;
}

Json write_ranks(const Training& training, const Cluster& cluster) {
  const std::vector<GpuId> gpus = rank_order(training.plan);
  Json ranks = Json::array();
  for (int rank = 0; const ReplicaWork& work : replica_work(training)) {
    ranks.push(Json::object({{"rank", rank},
                             {"gpu", cluster.gpu_name(gpus[rank])},
                             {"batch", work.batch},
                             {"micro_batch", work.micro_batch},
                             {"accumulation_steps", work.accumulation_steps},
                             {"loss_weight", work.loss_weight}}));
    ++rank;
  }
  return ranks;
}

Json write_environment(const Environment& environment) {
  Json json = Json::object();
  for (const auto& [name, value] : environment) json.set(name, value);
  return json;
}

std::string all_gpus(const std::vector<GpuId>& gpus, const Cluster& cluster) {
  return fmt::format("{}", fmt::join(cluster.gpu_ranges(gpus), ", "));
}

/// Neighbouring ranks with the same work share a row.
std::string rank_table(const Training& training, const Cluster& cluster) {
  TextTable table("lrrrrl");
  table.add({"Ranks", "Batch", "Microbatch", "Accumulation", "Loss weight", "GPUs"});
  const std::vector<GpuId> gpus = rank_order(training.plan);
  const std::vector<ReplicaWork> work = replica_work(training);
  for (int first = 0, end = 0; first < std::ssize(work); first = end) {
    const ReplicaWork& own = work[first];
    while (end < std::ssize(work) && work[end] == own) ++end;
    table.add({end - first > 1 ? fmt::format("{}-{}", first, end - 1) : std::to_string(first),
               std::to_string(own.batch), std::to_string(own.micro_batch), std::to_string(own.accumulation_steps),
               fmt::format("{:.6g}", own.loss_weight), all_gpus({gpus.begin() + first, gpus.begin() + end}, cluster)});
  }
  return table.text();
}

}  // namespace

Json write_launch(const Scenario& scenario) {
  const Training& training = training_of(scenario);
  const std::string& framework = training.framework.name;
  const std::optional<Launch> launch = launch_of(scenario);
  const Json why_not = launch ? Json() : Json(obstacle_of(scenario));
  Json json = Json::object({{"framework", framework},
                            {"why_not", why_not},
                            {"rank_order", scenario.cluster.gpu_ranges(rank_order(training.plan))},
                            {"environment", launch ? write_environment(launch->recipe.environment) : Json()},
                            {"instructions", launch ? Json(launch->recipe.instructions) : Json()},
                            {"sbatch", launch ? Json(launch->script) : Json()},
                            {"assumed", launch ? launch->assumed : std::vector<std::string>()}});
  const auto launcher = launcher_of(training.framework);
  const std::string_view own = launcher ? name_of(*launcher) : framework;
  const auto add = [&](std::string_view name, std::string_view key, const auto& write) {
    const std::string other = fmt::format("the plan was simulated under {}, whose time and memory differ", framework);
    json.set(name, Json::object({{key, name == own && launch ? Json(write(launch->recipe)) : Json()},
                                 {"why_not", name == own ? why_not : Json(other)}}));
  };
  add("megatron", "arguments", [](const LaunchRecipe& recipe) { return recipe.arguments; });
  add("deepspeed", "config", [](const LaunchRecipe& recipe) { return recipe.config; });
  add("torchrun", "ranks", [&](const LaunchRecipe& /*recipe*/) { return write_ranks(training, scenario.cluster); });
  add("nanotron", "config", [](const LaunchRecipe& recipe) { return recipe.config; });
  return json;
}

std::string launch_text(const Scenario& scenario) {
  const Training& training = training_of(scenario);
  const std::optional<Launch> launch = launch_of(scenario);
  if (!launch) return fmt::format("{} cannot run this plan: {}.\n", training.framework.name, obstacle_of(scenario));
  std::string text = launcher_of(training.framework) == Launcher::torchrun
                         ? rank_table(training, scenario.cluster)
                         : fmt::format("Ranks in order: {}\n", all_gpus(rank_order(training.plan), scenario.cluster));
  if (const auto& config = launch->recipe.config) text += fmt::format("Configuration: {}\n", config->compact());
  for (const std::string& instruction : launch->recipe.instructions) text += instruction + "\n";
  for (const std::string& assumption : launch->assumed) text += fmt::format("Assumed: {}\n", assumption);
  return text +
         fmt::format("Save the script below as {0}, as --out does, and submit it: sbatch {0} {1} [OPTION...]\n\n{2}",
                     script_name, launch->recipe.script, launch->script);
}

std::vector<OutputFile> launch_files(const Scenario& scenario) {
  const std::optional<Launch> launch = launch_of(scenario);
  if (!launch) return {};
  std::vector<OutputFile> files{{script_name, launch->script}};
  if (const auto& config = launch->recipe.config) {
    const bool deepspeed = launcher_of(training_of(scenario).framework) == Launcher::deepspeed;
    files.push_back({deepspeed ? deepspeed_name : nanotron_name, config->indented()});
  }
  return files;
}

std::vector<std::string> launch_file_names() { return {script_name, deepspeed_name, nanotron_name}; }

}  // namespace gputwin::study
