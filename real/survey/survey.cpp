#include "real/survey/survey.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <iostream>
#include <limits>
#include <map>
#include <set>

#include "base/statistics.hpp"
#include "base/stopwatch.hpp"
#include "base/transformed.hpp"
#include "hardware/catalogue/profile_format.hpp"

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

constexpr int readings_in_a_round = 3;

/// The workspace is far larger than any cache, so that an operand has left it by its next turn.
Workspace make_workspace(const Rank& rank, bool on_cpu) {
  const Bytes available = rank.available_memory();
  const Bytes half = std::min(on_cpu ? mebibytes(256) : gibibytes(4), available / 3);
  const std::size_t size = aligned(static_cast<std::size_t>(half.value()));
  return {rank.device, {size, size}, available};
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

Bench::Bench(const Rank& own)
    : rank(own),
      device(own.device),
      quick(own.task.survey.quick),
      on_cpu(own.gpu_type().architecture == Architecture::cpu),
      workspace(make_workspace(own, on_cpu)),
      gpus(own.rendezvous.share(on_cpu ? own.gpu_type().name : device.info().name)) {}

Measurement Bench::blank(MeasurementKind kind) const {
  return {.kind = kind,
          .source = fmt::format("gputwin calibrate measure{}", quick ? " --quick" : ""),
          .date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
          .hosts = {rank.placement().host},
          .gpus = {gpus[rank.task.rank]},
          .device = rank.placement().ordinal};
}

/// `agree` turns this rank's wish to stop into everyone's.
Sample Bench::repeat(const std::function<std::vector<double>()>& round, const std::function<bool(bool)>& agree) const {
  const double steady = quick ? 0.02 : 0.005;
  const Seconds patience(quick ? 0.15 : 1);
  const std::size_t least = quick ? readings_in_a_round : 3 * readings_in_a_round;
  std::vector<double> times;
  bool throttled = false;
  for (const Stopwatch watch;;) {
    std::ranges::copy(round(), std::back_inserter(times));
    throttled = throttled || device.sensors().throttled;
    const double noise = error_of_median(times);
    if (!agree((times.size() >= least && noise <= steady) || watch.elapsed() > patience)) continue;
    return {.time = Seconds(std::max(1e-9, std::round(median(times) * 1e9) / 1e9)),
            .noise = std::round(noise * 1e4) / 1e4,
            .flag = throttled ? "throttled" : ""};
  }
}

Sample Bench::settle(const std::function<Seconds()>& once) {
  once();
  const auto round = [&] {
    std::vector<double> times(readings_in_a_round);
    for (double& time : times) time = once().value();
    return times;
  };
  return repeat(round, std::identity());
}

Sample Bench::settle_together(const std::function<Seconds()>& once) {
  once();
  const auto round = [&] {
    std::vector<Seconds> own(readings_in_a_round);
    std::ranges::generate(own, once);
    return transformed(rank.slowest_times(own), &Seconds::value);
  };
  return repeat(round,
                [&](bool enough) { return rank.rendezvous.share(enough ? "enough" : "more").front() == "enough"; });
}

Sample Bench::time_kernels(const std::function<void()>& work) {
  constexpr Seconds long_enough(0.005);
  constexpr double most_laps = 200;
  int laps = 1;
  const auto once = [&] {
    device.await(device.mark());
    device.restart_clock();
    // The timer starts behind a first lap, so the queue is never empty while it runs.
    if (!on_cpu) work();
    const Mark begin = device.mark();
    for (int lap = 0; lap < laps; ++lap) work();
    const Seconds end = device.finish();
    return (end - device.time_of(begin)) / laps;
  };
  laps = static_cast<int>(std::clamp(long_enough / std::max(once(), Seconds(1e-9)), 1.0, most_laps));
  return settle(once);
}

void Bench::record(const Measurement& measurement) {
  std::erase_if(recorded_, [&](const Measurement& earlier) { return earlier.repeats(measurement); });
  recorded_.push_back(measurement);
  Json all = Json::array();
  for (const Measurement& taken : recorded_) all.push(measurement_value().write(taken));
  write_atomically(survey_file(rank.task.survey.folder, rank.task.rank), all.compact());
}

void Bench::begin(std::string_view part, double share_done) {
  constexpr int width = 30;
  rank.heartbeat.begin(fmt::format("measuring {}", part));
  rank.rendezvous.share("");
  if (rank.task.rank > 0 || !rank.task.survey.shows_progress) return;
  const std::string bar(static_cast<std::size_t>(share_done * width), '#');
  std::cerr << (share_done < 1 ? fmt::format("\r[{:<{}}] {:<40}", bar, width, part) : "\r\x1b[K") << std::flush;
}

}  // namespace gputwin::real
