#include "real/survey/survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "hardware/catalogue/profile_format.hpp"
#include "real/rank/rank.hpp"
#include "real/survey/bench.hpp"

namespace gputwin::real {
namespace {

Group group_of(const std::vector<Group>& hosts, std::size_t nodes, std::size_t per_node) {
  Group group;
  for (std::size_t host = 0; host < std::min(nodes, hosts.size()); ++host) {
    std::copy_n(hosts[host].begin(), std::min(per_node, hosts[host].size()), std::back_inserter(group));
  }
  return group;
}

/// A quick survey takes all the ranks and the first host. A full one adds that host's halves, two hosts, and one rank
/// on each host.
std::vector<Group> shapes_among(const std::vector<Group>& hosts, bool quick) {
  constexpr std::size_t all = std::numeric_limits<std::size_t>::max();
  std::vector<Group> shapes{group_of(hosts, all, all), group_of(hosts, 1, all)};
  if (quick) return shapes;
  shapes.insert(shapes.end(), {group_of(hosts, 2, all), group_of(hosts, all, 1)});
  for (std::size_t size = 2; size < hosts[0].size(); size *= 2) shapes.push_back(group_of(hosts, 1, size));
  return shapes;
}

}  // namespace

std::filesystem::path survey_file(const std::filesystem::path& folder, int rank) {
  return folder / fmt::format("measured-{}.json", rank);
}

RankRecord run_survey(const Rank& rank) {
  rank.heartbeat.begin("checking its kernels");
  self_test(rank.device);
  Bench bench(rank);
  survey_device(bench);
  survey_links(bench);
  bench.begin("", 1);
  return {.allocated = bench.workspace.size()};
}

std::vector<std::vector<Measurement>> collect_survey(const std::filesystem::path& folder, int ranks) {
  std::vector<std::vector<Measurement>> by_rank(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    const auto text = read_if_present(survey_file(folder, rank));
    if (!text) continue;
    const std::string origin = survey_file(folder, rank).string();
    for (const Field& item : Field(Json::parse(*text, origin), origin).items())
      by_rank[rank].push_back(measurement_value().read(item));
  }
  return by_rank;
}

std::vector<Group> by_host(const std::vector<RankPlacement>& placements) {
  std::map<std::string, std::size_t> known;
  std::vector<Group> hosts;
  for (int rank = 0; rank < std::ssize(placements); ++rank) {
    const auto [host, is_new] = known.try_emplace(placements[rank].host, hosts.size());
    if (is_new) hosts.emplace_back();
    hosts[host->second].push_back(rank);
  }
  return hosts;
}

std::vector<Group> survey_groups(const std::vector<Group>& hosts, const std::vector<std::string>& gpus, bool quick) {
  std::vector<Group> wanted = shapes_among(hosts, quick);
  for (const std::string& kind : std::set(gpus.begin(), gpus.end())) {
    std::vector<Group> of_kind = hosts;
    for (Group& host : of_kind) std::erase_if(host, [&](int rank) { return gpus[rank] != kind; });
    std::erase(of_kind, Group());
    std::ranges::copy(shapes_among(of_kind, quick), std::back_inserter(wanted));
  }
  std::vector<Group> groups;
  for (const Group& group : wanted) {
    if (group.size() > 1 && std::ranges::find(groups, group) == groups.end()) groups.push_back(group);
  }
  return groups;
}

}  // namespace gputwin::real
