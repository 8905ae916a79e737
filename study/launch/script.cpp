#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/io/ranges.hpp"
#include "base/transformed.hpp"
#include "study/launch/rules.hpp"
#include "study/launch/slurm_job.hpp"

namespace gputwin::study {
namespace {

constexpr std::string_view plain_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:";

/// Quotes the text as one word on one line, for both bash and sbatch.
std::string as_word(std::string_view text) {
  if (!text.empty() && text.find_first_not_of(plain_characters) == std::string_view::npos) return std::string(text);
  std::string word = "'";
  for (const char letter : printable(text, std::string_view::npos)) {
    // The two differ in what a backslash means inside quotes, and agree on what it means outside.
    word += letter == '\'' || letter == '\\' ? fmt::format(R"('\{}')", letter) : std::string(1, letter);
  }
  return word + "'";
}

/// Puts the words on lines of limited width, and indents all lines but the first.
std::string wrapped(const std::vector<std::string>& words, int indent) {
  constexpr std::size_t width = 100;
  std::vector<std::string> lines;
  for (const std::string& word : words) {
    if (!lines.empty() && lines.back().size() + word.size() < width) {
      lines.back() += " " + word;
    } else {
      lines.push_back(word);
    }
  }
  return fmt::format("{}", fmt::join(lines, "\n" + std::string(indent, ' ')));
}

std::string request_lines(const JobComponent& component, bool whole_nodes) {
  std::string text = fmt::format("#SBATCH --nodes={} --ntasks-per-node={}", component.nodes, component.gpus);
  if (!component.gres.empty()) text += " --gres=" + as_word(component.gres);
  if (whole_nodes) text += " --exclusive --mem=0";
  if (const auto& partitions = component.group->partitions; !partitions.empty()) {
    text += "\n#SBATCH --partition=" + as_word(fmt::format("{}", fmt::join(partitions, ",")));
  }
  if (!component.hosts.empty()) text += "\n#SBATCH --nodelist=" + as_word(compress_hosts(component.hosts));
  return text + "\n";
}

/// Gives the words of a bash array, with rising runs written as {4..7}.
std::vector<std::string> rank_words(const std::vector<std::optional<int>>& ranks) {
  std::vector<std::string> words;
  for (std::size_t first = 0, end = 0; first < ranks.size(); first = end) {
    const std::optional<int> rank = ranks[first];
    end = first + 1;
    if (!rank) {
      words.emplace_back("-");
      continue;
    }
    int last = *rank;
    for (; end < ranks.size() && ranks[end] == last + 1; ++end) ++last;
    words.push_back(last > *rank ? fmt::format("{{{}..{}}}", *rank, last) : std::to_string(last));
  }
  return words;
}

/// Each line overrides those before it.
std::string work_lines(const std::vector<ReplicaWork>& work) {
  std::string text;
  for (std::size_t rank = 0; rank < work.size(); ++rank) {
    const ReplicaWork& own = work[rank];
    if (rank > 0 && own == work[rank - 1]) continue;
    text += fmt::format("  {}export MICRO_BATCH={} ACCUMULATION_STEPS={} LOSS_WEIGHT={}\n",
                        rank > 0 ? fmt::format("((RANK < {})) || ", rank) : "", own.micro_batch, own.accumulation_steps,
                        own.loss_weight);
  }
  return text;
}

std::string rank_function(const Training& training, const std::vector<JobComponent>& components) {
  std::string cases;
  for (std::size_t index = 0; index < components.size(); ++index) {
    const JobComponent& component = components[index];
    cases +=
        fmt::format("    {}) gpus={} ranks=({}) ;;\n", index, component.gpus, wrapped(rank_words(component.ranks), 6));
  }
  const bool shares_batch = launcher_of(training.framework) == Launcher::torchrun;
  return fmt::format(
      R"sh(# Slurm starts a task for each GPU. The ranks go by node and then by GPU, and a dash leaves a GPU idle.
start_rank() {{
  case $1 in
{}  esac
  node=$(grep -nxF -- "$SLURMD_NODENAME" <<<"$2") || exit
  own=("${{ranks[@]:(${{node%%:*}} - 1) * gpus:gpus}}") used=()
  [[ ${{own[SLURM_LOCALID]}} != - ]] || exit 0
  IFS=, read -ra devices <<<"${{CUDA_VISIBLE_DEVICES:-}}"
  for slot in "${{!own[@]}}"; do
    ((slot != SLURM_LOCALID)) || export RANK=${{own[slot]}} LOCAL_RANK=${{#used[@]}}
    [[ ${{own[slot]}} == - ]] || used+=("${{devices[slot]:-$slot}}")
  done
  CUDA_VISIBLE_DEVICES=$(IFS=, && echo "${{used[*]}}")
  export CUDA_VISIBLE_DEVICES LOCAL_WORLD_SIZE=${{#used[@]}}
{}  exec "${{@:3}}"
}}
)sh",
      cases, shares_batch ? work_lines(replica_work(training)) : "");
}

std::string command_lines(const Training& training, const LaunchRecipe& recipe) {
  std::vector<std::string> words{
      fmt::format(R"(python3 "${{1:?give the training script, such as {}}}")", recipe.script)};
  words.insert(words.end(), recipe.arguments.begin(), recipe.arguments.end());
  std::string text;
  if (recipe.config && launcher_of(training.framework) == Launcher::deepspeed) {
    text =
        fmt::format("config=ds_config-$SLURM_JOB_ID.json\necho {} >\"$config\"\n", as_word(recipe.config->compact()));
    words.emplace_back(R"(--deepspeed --deepspeed_config "$config")");
  }
  words.emplace_back(R"("${@:2}")");
  return text + fmt::format("command=({})\n", wrapped(words, 2));
}

/// Lists each component's nodes in the order of its ranks, and names the node of rank 0, where the ranks meet.
std::string rendezvous_lines(const std::vector<JobComponent>& components) {
  std::string text;
  std::string first_node;
  std::ptrdiff_t world_size = 0;
  for (std::size_t index = 0; index < components.size(); ++index) {
    const JobComponent& component = components[index];
    const std::string granted =
        fmt::format(R"("$SLURM_JOB_NODELIST{}")", components.size() > 1 ? fmt::format("_HET_GROUP_{}", index) : "");
    text += fmt::format("nodes_{}=$(scontrol show hostnames {})\n", index,
                        component.hosts.empty() ? granted : as_word(compress_hosts(component.hosts)));
    world_size += std::ssize(component.ranks) - std::ranges::count(component.ranks, std::optional<int>());
    if (const auto first = std::ranges::find(component.ranks, std::optional(0)); first != component.ranks.end()) {
      first_node =
          fmt::format(R"($(sed -n {}p <<<"$nodes_{}"))", (first - component.ranks.begin()) / component.gpus + 1, index);
    }
  }
  return text +
         fmt::format("MASTER_ADDR={}\nexport MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000)) WORLD_SIZE={}\n",
                     first_node, world_size);
}

std::string srun_lines(const std::vector<JobComponent>& components) {
  std::vector<std::string> steps;
  for (std::size_t index = 0; index < components.size(); ++index) {
    const JobComponent& component = components[index];
    steps.push_back(fmt::format(
        R"({1}--nodes={2} --ntasks={3} --ntasks-per-node={4} --cpu-bind=none bash -c "$task" task {0} "$nodes_{0}" "${{command[@]}}")",
        index, components.size() > 1 ? fmt::format("--het-group={} ", index) : "", component.nodes,
        component.ranks.size(), component.gpus));
  }
  return fmt::format(
      "task=\"$(declare -f start_rank); start_rank \\\"\\$@\\\"\"\nsrun --kill-on-bad-exit=1 --wait=0 \\\n  {}\n",
      fmt::join(steps, " : \\\n  "));
}

}  // namespace

std::string sbatch_script(std::string_view job_name, const Training& training, const LaunchRecipe& recipe,
                          const std::vector<JobComponent>& components) {
  const bool whole_nodes = training.plan.gpus().size() > 1;
  const auto requests =
      transformed(components, [&](const JobComponent& one) { return request_lines(one, whole_nodes); });
  std::string exports;
  for (const auto& [name, value] : recipe.environment) exports += fmt::format(" {}={}", name, value);
  return fmt::format("#!/bin/bash\n#SBATCH --job-name={}\n{}set -euo pipefail\n\nexport{}\n{}\n{}\n{}{}",
                     as_word(printable(job_name.empty() ? "training" : job_name)),
                     fmt::join(requests, "#SBATCH hetjob\n"), exports, command_lines(training, recipe),
                     rank_function(training, components), rendezvous_lines(components), srun_lines(components));
}

}  // namespace gputwin::study
