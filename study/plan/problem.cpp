#include "study/plan/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/limits.hpp"
#include "formats/scenario_format.hpp"
#include "sim/confidence.hpp"

namespace gputwin::study {
namespace {

using Assignments = std::vector<std::string>;

constexpr std::string_view overridden_mark = " (with --set)";

/// The scenario as the user gave it, which shows which keys are there.
Field as_given(const std::filesystem::path& path, const Assignments& overrides) {
  Json document = Json::parse(read_text_file(path), path.string());
  for (const std::string_view assignment : overrides) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string_view::npos || !trimmed(assignment).starts_with("training")) continue;
    try {
      document.set_path(trimmed(assignment.substr(0, equals)),
                        Json::parse_or_text(trimmed(assignment.substr(equals + 1))));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: --set {}: {}", path.string(), printable(assignment), error.what()));
    }
  }
  return {document, path.string() + std::string(overrides.empty() ? "" : overridden_mark)};
}

struct Source {
  std::filesystem::path path;
  Assignments overrides;
  std::optional<std::string> framework;
};

/// Loads the scenario with stand-ins for what the planner will choose, which its errors do not mention.
Scenario load_with(const Source& source, const Assignments& stand_ins) {
  Assignments all = source.overrides;
  if (source.framework) all.push_back("training.framework=" + *source.framework);
  all.insert(all.end(), stand_ins.begin(), stand_ins.end());
  try {
    return open_scenario(source.path, all);
  } catch (const InputError& error) {
    std::string message = error.what();
    const std::size_t mark = message.find(overridden_mark);
    if (source.overrides.empty() && mark != std::string::npos) message.erase(mark, overridden_mark.size());
    throw InputError(message);
  }
}

GivenKeys read_given_keys(const Field& training) {
  const Field plan = training.object_at("plan");
  GivenKeys given{.framework = training.has("framework")};
  const auto number = [&](std::string_view key, int least, int most) {
    return plan.has(key) ? std::optional(plan[key].integer(least, most)) : std::nullopt;
  };
  given.tp = number("tp", 1, limits::gpus);
  given.cp = number("cp", 1, limits::gpus);
  given.pp = number("pp", 1, limits::layers);
  given.dp = number("dp", 1, limits::gpus);
  given.ep = number("ep", 1, limits::gpus);
  given.zero = number("zero", 0, 3);
  given.virtual_stages = number("virtual_stages", 1, limits::layers);
  plan.read("sequence_parallel", given.sequence_parallel);
  plan.read("schedule", given.schedule);
  plan.read("recompute", given.recompute);
  for (const auto& [key, value] : plan.members()) {
    if (plan.has(key)) given.names.push_back(key);
  }
  if (const auto size = training.find("micro_batch")) given.micro_batch = size->integer(1, limits::batch);
  if (given.micro_batch) given.names.emplace_back("micro_batch");
  return given;
}

/// The keys that no one-replica plan can check.
void check_given_keys(const Field& plan, const GivenKeys& given, const Scenario& scenario) {
  const auto& training = std::get<Training>(scenario.workload);
  const Transformer* model = training.model.transformer();
  if (const int ep = given.ep.value_or(1); ep > 1) {
    if (model == nullptr || model->experts == 0) plan.fail_at("ep", "the model has no experts; use 1");
    if (model->experts % ep != 0) plan.fail_at("ep", fmt::format("use a divisor of the {} experts", model->experts));
  }
  const int most = std::min(scenario.cluster.gpu_count() / static_cast<int>(training.plan.gpus().size()),
                            training.global_batch / given.micro_batch.value_or(1));
  if (given.dp.value_or(1) > most) {
    plan.fail_at("dp", fmt::format("the GPUs and the batch allow at most {}; lower it, or remove this key", most));
  }
}

/// Finds a GPU that has the job's precision and attention kernel, or else one that the reader will refuse.
GpuId able_gpu(const Field& field, const Scenario& replica) {
  Training job = std::get<Training>(replica.workload);
  job.precision = Training().precision;
  field.read("precision", job.precision);
  field.read("attention", job.attention);
  GpuId gpu = replica.cluster.gpu_count() - 1;
  while (gpu > 0 && !job.runs_on(replica.cluster.type_of(gpu))) --gpu;
  return gpu;
}

/// One replica checks the degrees, and every GPU has fp32. The true precision then goes on a GPU that has it.
void load_open_plan(const Source& source, const Field& field, PlanningProblem& problem) {
  GivenKeys& given = problem.given;
  const int batch = field["global_batch"].integer(1, limits::batch);
  const Scenario replica =
      load_with(source, {"training.plan.dp=1", "training.plan.ep=1", "training.plan.schedule=null",
                         "training.plan.virtual_stages=1", "training.precision=fp32", "training.attention=null",
                         fmt::format("training.micro_batch={}", given.micro_batch.value_or(batch))});
  check_given_keys(field.object_at("plan"), given, replica);
  const Plan& checked = std::get<Training>(replica.workload).plan;
  if (field.object_at("plan").has("stage_layers") && checked.grid) {
    given.stage_layers = checked.grid->stage_layers;
    given.pp = static_cast<int>(given.stage_layers.size());
  }
  problem.scenario = load_with(
      source, {fmt::format(
                  R"(training.plan={{"pipelines": [{{"batch": {0}, "micro_batch": {0}, "stages": [{{"gpus": {1}}}]}}],)"
                  R"("overlap": {{"tp": {2}, "dp": {3}}}}})",
                  batch, Json(replica.cluster.gpu_name(able_gpu(field, replica))).compact(), checked.overlap_tp,
                  checked.overlap_dp)});
  // The planner chooses the microbatch, so that is no guess.
  std::erase_if(std::get<Training>(problem.scenario.workload).assumed,
                [](const Assumption& guess) { return guess.key == "micro_batch"; });
}

}  // namespace

Scenario PlanningProblem::with(const Plan& plan) const {
  Scenario planned = scenario;
  auto& job = std::get<Training>(planned.workload);
  job.plan = plan;
  job.micro_batch = given.micro_batch && !plan.grid ? *given.micro_batch : plan.pipelines.front().micro_batch;
  planned.warnings = warnings_about(planned);
  return planned;
}

double usual_memory_margin() { return std::ceil(100 * (1 - 1 / sim::memory_error().high)) / 100; }

PlanningProblem load_problem(const std::filesystem::path& path, const std::vector<std::string>& overrides,
                             const std::optional<std::string>& framework) {
  const Source source{path, overrides, framework};
  const Field root = as_given(path, overrides);
  if (!root.has("training")) root.fail_at("training", "only training has a plan; give a scenario with that workload");
  const Field training = root["training"];
  PlanningProblem problem{
      .origin = path.string(), .given = read_given_keys(training), .memory_margin = usual_memory_margin()};
  problem.given.framework |= framework.has_value();
  if (training.object_at("plan").has("pipelines")) {
    problem.scenario = load_with(source, {});
    problem.given.pipelines = problem.training().plan.pipelines;
  } else {
    // A misspelt key is a likelier cause than a missing one.
    if (!training.has("global_batch")) load_with(source, {});
    load_open_plan(source, training, problem);
  }
  return problem;
}

}  // namespace gputwin::study
