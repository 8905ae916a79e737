#include "formats/assumed.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "workloads/jobs/job_model.hpp"
#include "workloads/jobs/job_warnings.hpp"
#include "workloads/training/training_warnings.hpp"

namespace gputwin::inline formats {
namespace {

using Sentences = std::vector<std::string>;

/// The parts of a cluster that a workload's result depends on.
struct PartsInUse {
  std::vector<GpuId> gpus;
  bool transfers = true;
  bool storage = false;
  bool power = true;
  /// Jobs also run on nodes that have no GPU.
  bool every_group = false;
};

void add(std::string sentence, Sentences& sentences) {
  if (std::ranges::find(sentences, sentence) == sentences.end()) sentences.push_back(std::move(sentence));
}

void add(const Assumptions& assumptions, Sentences& sentences) {
  for (const Assumption& assumption : assumptions) add(assumption.text, sentences);
}

std::string groups_text(const std::vector<std::string>& names) {
  constexpr std::size_t most_named = 3;
  const auto named = std::span(names).first(std::min(most_named, names.size()));
  const std::size_t others = names.size() - named.size();
  return fmt::format(R"(nodes "{}"{})", fmt::join(named, R"(", ")"),
                     others > 0 ? fmt::format(" and {} more", others) : "");
}

class ClusterGuesses {
 public:
  ClusterGuesses(const Cluster& cluster, const PartsInUse& parts)
      : cluster_(cluster), parts_(parts), crosses_nodes_(parts.transfers && cluster.nodes_holding(parts.gpus) > 1) {
    std::map<int, int> gpus_on_node;
    for (const GpuId gpu : parts.gpus) {
      const GpuPlace& place = cluster.gpus[gpu];
      const int on_node = ++gpus_on_node[place.node];
      most_on_a_node_[place.group] = std::max(most_on_a_node_[place.group], on_node);
    }
    for (int group = 0; parts.every_group && group < std::ssize(cluster.groups); ++group) {
      if (cluster.groups[group].count > 0) most_on_a_node_.try_emplace(group, 0);
    }
  }

  [[nodiscard]] Sentences sentences() const {
    Sentences sentences;
    for (const Assumption& assumption : cluster_.assumed) {
      if (crosses_nodes_ || !assumption.key.starts_with("network")) add(assumption.text, sentences);
    }
    add_groups(sentences);
    for (const Profile& profile : cluster_.calibration) {
      for (const std::string& sentence : profile.assumed) add(fmt::format("{}: {}", profile.name, sentence), sentences);
    }
    return sentences;
  }

 private:
  [[nodiscard]] bool matters(std::string_view key, int gpus_on_a_node) const {
    if (key == "nics" || key == "nic_bandwidth") return crosses_nodes_ && gpus_on_a_node > 0;
    if (key.starts_with("interconnect")) return parts_.transfers && gpus_on_a_node > 1;
    if (key == "storage_bandwidth") return parts_.storage;
    return key != "host_power" || parts_.power;
  }

  /// Groups that share a guess share its sentence.
  void add_groups(Sentences& sentences) const {
    Sentences texts;
    std::map<std::string, std::vector<std::string>> groups_of_text;
    for (const auto& [index, gpus_on_a_node] : most_on_a_node_) {
      const NodeGroup& group = cluster_.groups[index];
      for (const auto& [text, key] : group.assumed) {
        if (!matters(key, gpus_on_a_node)) continue;
        if (!groups_of_text.contains(text)) texts.push_back(text);
        groups_of_text[text].push_back(group.name);
      }
    }
    for (const std::string& text : texts)
      sentences.push_back(fmt::format("{}: {}", groups_text(groups_of_text[text]), text));
  }

  const Cluster& cluster_;
  const PartsInUse& parts_;
  bool crosses_nodes_;
  std::map<int, int> most_on_a_node_;
};

std::vector<GpuId> first_gpus(int count) {
  std::vector<GpuId> gpus(count);
  std::iota(gpus.begin(), gpus.end(), 0);
  return gpus;
}

Sentences sentences_of(const Training& training, const Cluster& cluster) {
  const auto* list = std::get_if<LayerList>(&training.model.shape);
  const PartsInUse parts{.gpus = training.plan.gpus(), .storage = list != nullptr && list->sample_bytes.positive()};
  Sentences sentences = ClusterGuesses(cluster, parts).sentences();
  add(training.assumed, sentences);
  for (std::string& sentence : assumptions_about(training, cluster)) add(std::move(sentence), sentences);
  return sentences;
}

Sentences sentences_of(const CollectiveBenchmark& benchmark, const Cluster& cluster) {
  return ClusterGuesses(cluster, {.gpus = benchmark.gpus(cluster), .power = false}).sentences();
}

Sentences sentences_of(const TraceReplay& replay, const Cluster& cluster) {
  return ClusterGuesses(cluster, {.gpus = first_gpus(replay.ranks), .power = false}).sentences();
}

bool transfers_between_gpus(const Job& job) { return job.model && std::max<double>(job.gpus, job.max_gpus) > 1; }

bool reads_samples(const Job& job) {
  const auto* list = job.model ? std::get_if<LayerList>(&job.model->forms.front().training.model.shape) : nullptr;
  return list != nullptr && list->sample_bytes.positive();
}

Sentences sentences_of(const JobList& list, const Cluster& cluster) {
  const PartsInUse parts{.gpus = first_gpus(cluster.gpu_count()),
                         .transfers = list.scheduler.remote_gpus != RemoteGpus::off ||
                                      std::ranges::any_of(list.jobs, transfers_between_gpus),
                         .storage = std::ranges::any_of(list.jobs, reads_samples),
                         .every_group = true};
  Sentences sentences = ClusterGuesses(cluster, parts).sentences();
  add(list.assumed, sentences);
  std::set<const JobModel*> models;
  for (const Job& job : list.jobs) {
    if (!job.model || !models.insert(job.model.get()).second) continue;
    for (std::string& sentence : assumptions_about_job(job.model->forms.front().training, cluster))
      add(std::move(sentence), sentences);
  }
  for (std::string& sentence : assumptions_about(list, cluster)) add(std::move(sentence), sentences);
  return sentences;
}

}  // namespace

Sentences assumptions_of(const Scenario& scenario) {
  return std::visit([&](const auto& workload) { return sentences_of(workload, scenario.cluster); }, scenario.workload);
}

Sentences assumptions_of(const Cluster& cluster) {
  return ClusterGuesses(cluster, {.gpus = first_gpus(cluster.gpu_count())}).sentences();
}

}  // namespace gputwin::inline formats
