#include "cli/launch_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "core/io/text_table.hpp"
#include "study/plan/findings.hpp"
#include "study/plan/traits.hpp"

namespace gputwin {
namespace {

std::string indented_lines(const std::string& text) {
  std::string indented;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) indented += "    " + line + "\n";
  return indented;
}

/// A shell's continued lines.
std::string wrapped(const std::vector<std::string>& arguments) {
  constexpr std::size_t width = 100;
  std::vector<std::string> lines{arguments.front()};
  for (auto argument = arguments.begin() + 1; argument != arguments.end(); ++argument) {
    if (lines.back().size() + argument->size() < width) {
      lines.back() += " " + *argument;
    } else {
      lines.push_back(*argument);
    }
  }
  return fmt::format("{}", fmt::join(lines, " \\\n"));
}

/// Neighbouring ranks with the same work share a row.
std::string rank_table(const Plan& plan, const PlanningProblem& problem) {
  TextTable table("lrrrrl");
  table.add({"Ranks", "Batch", "Microbatch", "Accumulation", "Loss weight", "GPUs"});
  const std::vector<GpuId> gpus = rank_order(plan);
  for (int first = 0, end = 0; first < plan.dp(); first = end) {
    const Pipeline& own = plan.pipelines[first];
    const auto alike = [&](const Pipeline& other) {
      return other.batch == own.batch && other.micro_batch == own.micro_batch;
    };
    while (end < plan.dp() && alike(plan.pipelines[end])) ++end;
    table.add({end - first > 1 ? fmt::format("{}-{}", first, end - 1) : std::to_string(first),
               std::to_string(own.batch), std::to_string(own.micro_batch), std::to_string(own.microbatches()),
               fmt::format("{:.6g}", loss_weight(problem.training(), plan, own)),
               gpu_list({gpus.begin() + first, gpus.begin() + end}, problem.cluster())});
  }
  return table.text();
}

/// What the training script itself must do.
std::string script_duties(Launcher launcher, const Plan& plan) {
  constexpr auto wrappers = std::to_array({"DistributedDataParallel", "DDP with ZeroRedundancyOptimizer",
                                           "FSDP with SHARD_GRAD_OP", "FSDP with FULL_SHARD"});
  const PlanTraits traits = traits_of(plan);
  std::vector<std::string> duties;
  if (launcher == Launcher::torchrun) duties.emplace_back(wrappers.at(plan.zero));
  if (traits.deepest > 1) duties.push_back(fmt::format("a PipelineModule of {} stages", traits.deepest));
  if (traits.widest_tp > 1) {
    duties.push_back(fmt::format("layers split over tp {}{}", traits.widest_tp,
                                 plan.sequence_parallel ? " with sequence parallelism" : ""));
  }
  if (plan.recompute != Recompute::none) {
    duties.push_back(fmt::format("activation checkpoints around {}",
                                 plan.recompute == Recompute::full ? "every layer" : "attention"));
  }
  return duties.empty() ? "" : fmt::format("\nThe script uses {}.", fmt::join(duties, ", "));
}

}  // namespace

std::string launch_text(Launcher launcher, const Plan& plan, const PlanningProblem& problem) {
  constexpr auto titles = std::to_array({"Megatron-LM", "DeepSpeed", "torchrun"});
  const Training& training = problem.training();
  const std::string_view title = titles.at(static_cast<std::size_t>(launcher));
  if (const std::string obstacle = launch_obstacle(launcher, training, plan); !obstacle.empty()) {
    return fmt::format("  {} cannot: {}.\n", title, obstacle);
  }
  const std::string ranks = fmt::format("\nRanks in order: {}", gpu_list(rank_order(plan), problem.cluster()));
  std::string body;
  if (launcher == Launcher::megatron) body = wrapped(megatron_arguments(training, plan)) + ranks;
  if (launcher == Launcher::deepspeed) {
    body = deepspeed_config(training, plan).compact() + script_duties(launcher, plan) + ranks;
  }
  if (launcher == Launcher::torchrun) {
    body = rank_table(plan, problem) +
           "Multiply each microbatch's mean loss by the loss weight over the accumulation." +
           script_duties(launcher, plan);
  }
  return fmt::format("  {}:\n{}", title, indented_lines(body));
}

}  // namespace gputwin
