#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/io/ranges.hpp"
#include "base/limits.hpp"
#include "calibrate/import/inventory.hpp"
#include "calibrate/import/nccl_log.hpp"

namespace gputwin::calibrate {
namespace {

/// Nodes that an option names are kept apart from those that it does not.
class OptionsByHost {
 public:
  explicit OptionsByHost(const ImportHints& hints) {
    for (const StandIn& option : hints.stand_ins) {
      for (std::string& host : expand_hosts(option.type, limits::gpus).value_or(std::vector<std::string>()))
        options_[std::move(host)] = option.gpu;
    }
  }

  [[nodiscard]] std::string of(const std::vector<std::string>& hosts) const {
    return hosts.empty() || !options_.contains(hosts.front()) ? "" : options_.at(hosts.front());
  }

 private:
  std::map<std::string, std::string> options_;
};

std::vector<LikeNodes> grouped(std::vector<NodeFacts> nodes, const ImportHints& hints) {
  struct Kind {
    NodeFacts hardware;
    bool named = false;
    std::string option;

    bool operator==(const Kind&) const = default;
  };
  const OptionsByHost options(hints);
  std::vector<Kind> kinds;
  std::vector<LikeNodes> groups;
  for (NodeFacts& node : nodes) {
    const std::vector<std::string> hosts = std::exchange(node.hosts, {});
    const Assumptions assumed = std::exchange(node.assumed, {});
    node.uuids.clear();
    node.said_to_have_gpus = false;
    const Kind kind{std::move(node), !hosts.empty(), options.of(hosts)};
    const auto index = static_cast<std::size_t>(std::ranges::find(kinds, kind) - kinds.begin());
    if (index == kinds.size()) {
      kinds.push_back(kind);
      groups.push_back({.facts = kind.hardware});
    }
    LikeNodes& group = groups[index];
    ++group.count;
    group.facts.hosts.insert(group.facts.hosts.end(), hosts.begin(), hosts.end());
    for (const Assumption& guess : assumed) add_assumption(guess, group.facts.assumed);
  }
  return groups;
}

void share_out(const std::vector<Measurement>& measurements, std::vector<LikeNodes>& groups) {
  NodeMerger merger;
  for (LikeNodes& group : groups) {
    std::set<std::string_view> hosts;
    for (const std::string& host : group.facts.hosts) hosts.insert(short_host_name(host));
    const auto is_own = [&](const std::string& host) { return hosts.contains(short_host_name(host)); };
    for (const Measurement& taken : measurements) {
      const NodeFacts measured{.gpus = {{.name = taken.gpus.empty() ? "" : taken.gpus.front()}}};
      const bool by_host = !taken.hosts.empty() && !hosts.empty();
      if (by_host ? std::ranges::any_of(taken.hosts, is_own) : merger.share_kinds(measured, group.facts))
        group.measurements.push_back(&taken);
    }
  }
}

bool is_run(const Measurement& taken) { return taken.kind == MeasurementKind::collective && taken.ranks > 1; }

/// Where no run shows how many ranks share a node, it is the usual number, or the nearest that divides them.
int ranks_per_node(const Measurement& run, const LikeNodes& group) {
  if (run.nodes) return (run.ranks + *run.nodes - 1) / *run.nodes;
  const auto shown = static_cast<int>(group.facts.gpus.size());
  const auto fills_a_node = [&](const Measurement* other) {
    return is_run(*other) && other->nodes && other->ranks == shown * *other->nodes && shown > 1;
  };
  if (!group.facts.may_have_more_gpus || std::ranges::any_of(group.measurements, fills_a_node)) return shown;
  int usual = usual_gpus_per_node(run.gpus.empty() ? "" : run.gpus.front());
  while (run.ranks % usual != 0) --usual;
  return std::max(shown, usual);
}

/// A log whose Rank lines were cut names few of its nodes, or none.
void grow_to_hold(const Measurement& run, std::vector<LikeNodes>& groups) {
  const auto ran_it = [&](const LikeNodes& group) { return std::ranges::count(group.measurements, &run) > 0; };
  const auto group = std::ranges::find_if(groups, ran_it);
  if (group == groups.end()) return;
  NodeFacts& facts = group->facts;
  const int per_node = std::min(ranks_per_node(run, *group), limits::gpus_per_node);
  const bool listed = run.nodes == std::ssize(run.hosts);
  if (!listed && per_node > std::ssize(facts.gpus) && (facts.may_have_more_gpus || facts.hosts.empty())) {
    facts.gpus.resize(per_node, facts.gpus.back());
    facts.may_have_more_gpus = true;
  }
  int missing = run.nodes.value_or((run.ranks + per_node - 1) / per_node);
  for (const LikeNodes& other : groups) missing -= ran_it(other) ? other.count : 0;
  if (missing <= 0) return;
  group->count += missing;
  facts.hosts.clear();
}

/// A run whose nodes no file shows filled those of the groups that can have run it, where they are of one size.
void place(Measurement& run, const std::vector<LikeNodes>& groups) {
  std::set<int> sizes;
  for (const LikeNodes& group : groups) {
    if (!group.facts.gpus.empty() && std::ranges::count(group.measurements, &run) > 0)
      sizes.insert(ranks_per_node(run, group));
  }
  if (sizes.size() == 1) run.nodes = (run.ranks + *sizes.begin() - 1) / *sizes.begin();
}

void assume_count(LikeNodes& group, bool stated) {
  if (!group.facts.hosts.empty() || stated) return;
  group.facts.assumed.push_back(
      {fmt::format(R"(the files do not name all the nodes, so their number is taken to be {}; give "count")",
                   group.count),
       "count"});
}

/// Runs on known numbers of nodes go first, because they show how many GPUs a node has.
void fit_runs_in(std::vector<Measurement>& measurements, std::vector<LikeNodes>& groups, bool listed_by_slurm) {
  for (const bool known : {true, false}) {
    for (Measurement& taken : measurements) {
      if (!is_run(taken) || taken.nodes.has_value() != known) continue;
      if (!listed_by_slurm) grow_to_hold(taken, groups);
      if (!known) place(taken, groups);
    }
  }
}

}  // namespace

std::vector<LikeNodes> group_nodes(std::vector<NodeFacts> nodes, const std::map<std::string, int>& leaf_of,
                                   std::vector<Measurement>& measurements, const ImportHints& hints) {
  const bool listed_by_slurm = std::ranges::any_of(nodes, &NodeFacts::in_slurm);
  // The runs themselves show that some nodes have GPUs.
  const auto run = std::ranges::find_if(measurements, is_run);
  if (nodes.empty() && run != measurements.end()) {
    const bool named = !run->gpus.empty() && !hints.gpu;
    nodes.push_back({.gpus = {{.name = named ? run->gpus.front() : ""}}, .may_have_more_gpus = true});
  }
  std::ranges::stable_sort(nodes, {}, [&](const NodeFacts& node) {
    const auto leaf = node.hosts.empty() ? leaf_of.end() : leaf_of.find(node.hosts[0]);
    return leaf == leaf_of.end() ? std::numeric_limits<int>::max() : leaf->second;
  });
  std::vector<LikeNodes> groups = grouped(std::move(nodes), hints);
  share_out(measurements, groups);
  fit_runs_in(measurements, groups, listed_by_slurm);
  if (listed_by_slurm) return groups;
  if (hints.nodes && groups.size() == 1 && groups[0].facts.hosts.empty())
    groups[0].count = std::max(groups[0].count, *hints.nodes);
  for (LikeNodes& group : groups) assume_count(group, groups.size() == 1 && hints.nodes == group.count);
  return groups;
}

}  // namespace gputwin::calibrate
