#include "sim/jobs/contention.hpp"

#include <algorithm>
#include <utility>

namespace gputwin::sim {

void Contention::set(JobId job, const std::vector<LinkLoad>& traffic, double speed) {
  if (const auto old = flows_.extract(job)) {
    for (const LinkLoad& load : old.mapped().traffic) {
      users_[load.link].erase(job);
      changed_links_.insert(load.link);
    }
  }
  if (traffic.empty() || speed <= 0) return;
  flows_[job] = {traffic, speed};
  for (const LinkLoad& load : traffic) {
    users_[load.link][job] += load.weight;
    changed_links_.insert(load.link);
  }
}

Bandwidth Contention::capacity_of(int link) const {
  const auto part = interference_.find(link);
  if (part == interference_.end()) return capacities_[link];
  return capacities_[link] / (1 + part->second * std::max(0.0, static_cast<double>(users_.at(link).size()) - 1));
}

bool Contention::overfilled(int link) const {
  Bandwidth demand;
  for (const auto& [job, bytes] : users_.at(link)) demand += Bandwidth(bytes * flows_.at(job).speed);
  return demand > capacity_of(link) * (1 + 1e-9);
}

std::pair<std::vector<JobId>, std::set<int>> Contention::rivals_of(JobId job) const {
  std::set<JobId> jobs{job};
  std::set<int> seen;
  std::set<int> links;
  for (std::vector<JobId> open{job}; !open.empty();) {
    const Flow& flow = flows_.at(open.back());
    open.pop_back();
    for (const LinkLoad& load : flow.traffic) {
      const bool is_new = seen.insert(load.link).second;
      if (!is_new || !overfilled(load.link)) continue;
      links.insert(load.link);
      for (const auto& [rival, bytes] : users_.at(load.link)) {
        if (!jobs.contains(rival)) open.push_back(rival);
        jobs.insert(rival);
      }
    }
  }
  return {{jobs.begin(), jobs.end()}, links};
}

/// A flow is measured in the bytes on its fullest link, so rivals there get equal bytes a second.
std::vector<double> Contention::share_out(const std::vector<JobId>& jobs, const std::set<int>& links) {
  const auto position_of = [&](JobId job) {
    return static_cast<std::size_t>(std::ranges::lower_bound(jobs, job) - jobs.begin());
  };
  std::vector<double> fullest(jobs.size());
  std::vector<double> units(jobs.size());
  // Rails and directions repeat the same rivals in the same proportions; one of each is enough.
  std::set<std::pair<double, std::map<JobId, double>>> distinct;
  for (const int link : links) distinct.emplace(capacity_of(link).value(), users_.at(link));
  for (const auto& [capacity, users] : distinct) {
    for (const auto& [job, bytes] : users) {
      const std::size_t at = position_of(job);
      if (bytes / capacity <= fullest[at]) continue;
      fullest[at] = bytes / capacity;
      units[at] = bytes;
    }
  }
  FlowNetwork network{.routes = std::vector<std::vector<LinkLoad>>(jobs.size())};
  for (const auto& [capacity, users] : distinct) {
    const auto link = static_cast<int>(network.capacities.size());
    for (const auto& [job, bytes] : users)
      network.routes[position_of(job)].push_back({link, bytes / units[position_of(job)]});
    network.capacities.emplace_back(capacity);
  }
  std::vector<Bandwidth> limits;
  limits.reserve(jobs.size());
  for (std::size_t at = 0; at < jobs.size(); ++at) limits.emplace_back(units[at] * flows_.at(jobs[at]).speed);
  const std::vector<Bandwidth> rates = solver_.rates(network, limits);
  for (std::size_t at = 0; at < jobs.size(); ++at) units[at] = rates[at].value() / units[at];
  return units;
}

std::map<JobId, double> Contention::settle() {
  std::set<JobId> touched;
  for (const int link : changed_links_) {
    const bool full = overfilled(link);
    for (const auto& [job, bytes] : users_.at(link)) {
      if (full || flows_.at(job).held_back) touched.insert(job);
    }
  }
  changed_links_.clear();
  std::map<JobId, double> speeds;
  for (const JobId job : touched) {
    if (speeds.contains(job)) continue;
    const auto [jobs, links] = rivals_of(job);
    const std::vector<double> shares = links.empty() ? std::vector{flows_.at(job).speed} : share_out(jobs, links);
    for (std::size_t at = 0; at < jobs.size(); ++at) {
      speeds[jobs[at]] = shares[at];
      flows_.at(jobs[at]).held_back = !links.empty();
    }
  }
  return speeds;
}

}  // namespace gputwin::sim
