#include "workloads/jobs/policies/gavel_shares.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "workloads/jobs/scheduling/solvers.hpp"

namespace gputwin::inline workloads::gavel {
namespace {

/// The program cannot tell the jobs of a cohort apart, and so treats them alike.
struct Cohort {
  const Claim* claim = nullptr;
  /// Each job must have this part of its best speed for each unit of the objective.
  double need = 0;
  double jobs = 0;
  /// Each type has a variable for its share, or -1 if the jobs cannot run there.
  std::vector<int> variables;
};

double best_speed(const Claim& claim) { return std::ranges::max(claim.speeds); }

void add_cohort(Cohort& cohort, int level, LinearProgram& program) {
  const Claim& claim = *cohort.claim;
  const int all_time = program.add_constraint(0, 1);
  const int throughput = program.add_constraint(0, LinearProgram::unbounded);
  program.add_term(throughput, level, -cohort.need);
  cohort.variables.assign(claim.speeds.size(), -1);
  for (int type = 0; type < std::ssize(claim.speeds); ++type) {
    if (claim.speeds[type] == 0) continue;
    const int share = program.add_variable(0, 1);
    cohort.variables[type] = share;
    program.add_term(type, share, cohort.jobs * claim.gpus);
    program.add_term(all_time, share, 1);
    program.add_term(throughput, share, claim.speeds[type] / best_speed(claim));
  }
}

/// Maximises L over the shares x[job][type] of time, such that
///
///     sum over types of x * speed >= L * need   and   sum over types of x <= 1   for each job,
///     sum over jobs of x * gpus <= the type's GPUs                               for each type.
///
/// The optimum seldom uses every GPU, so a second program, at that L, gives what is left to the jobs that gain most.
template <class Need>
Shares raise_level(const std::vector<Claim>& claims, const std::vector<double>& gpus, Need need) {
  std::vector<Cohort> cohorts;
  std::map<std::tuple<double, double, std::vector<double>>, std::size_t> known;
  std::vector<std::size_t> cohort_of;
  double most_need = 0;
  for (const Claim& claim : claims) {
    const double own = best_speed(claim) > 0 ? need(claim) / best_speed(claim) : 0;
    most_need = std::max(most_need, own);
    const auto [cohort, is_new] = known.try_emplace({own, claim.gpus, claim.speeds}, known.size());
    cohort_of.push_back(cohort->second);
    if (is_new) cohorts.push_back({&claim, own});
    ++cohorts[cohort_of.back()].jobs;
  }
  LinearProgram program;
  for (const double count : gpus) program.add_constraint(0, count);
  // Needs are scaled to at most 1, which keeps the level near 1 whatever the units.
  const int level = program.add_variable(1, 1);
  for (Cohort& cohort : cohorts) {
    cohort.need = most_need > 0 ? cohort.need / most_need : 0;
    add_cohort(cohort, level, program);
  }
  const double reached = program.maximize()[level];
  program.set_variable(level, 0, std::max(0.0, reached - 1e-6), 1);
  for (const Cohort& cohort : cohorts) {
    for (std::size_t type = 0; type < gpus.size(); ++type) {
      const Claim& claim = *cohort.claim;
      if (cohort.variables[type] < 0) continue;
      program.set_variable(cohort.variables[type], cohort.jobs * claim.speeds[type] / best_speed(claim), 0, 1);
    }
  }
  const std::vector<double> values = program.maximize();
  Shares shares{.objective = most_need > 0 ? reached / most_need : 0};
  for (const std::size_t cohort : cohort_of) {
    std::vector<double>& time = shares.time.emplace_back();
    for (const int variable : cohorts[cohort].variables)
      time.push_back(variable < 0 || values[variable] < 1e-7 ? 0 : values[variable]);
  }
  return shares;
}

}  // namespace

Shares first_come(const std::vector<Claim>& claims, std::vector<double> gpus) {
  Shares shares{std::vector(claims.size(), std::vector<double>(gpus.size()))};
  for (std::size_t job = 0; job < claims.size(); ++job) {
    const Claim& claim = claims[job];
    std::size_t best = gpus.size();
    for (std::size_t type = 0; type < gpus.size(); ++type) {
      const double to_beat = best == gpus.size() ? 0 : claim.speeds[best];
      if (gpus[type] + 1e-9 >= claim.gpus && claim.speeds[type] > to_beat) best = type;
    }
    if (best == gpus.size()) break;
    shares.time[job][best] = 1;
    gpus[best] -= claim.gpus;
  }
  return shares;
}

Shares max_min_fair(const std::vector<Claim>& claims, const std::vector<double>& gpus) {
  const double all = std::reduce(gpus.begin(), gpus.end());
  return raise_level(claims, gpus, [&](const Claim& claim) {
    return claim.weight * std::inner_product(gpus.begin(), gpus.end(), claim.speeds.begin(), 0.0) / all / claim.gpus;
  });
}

Shares least_makespan(const std::vector<Claim>& claims, const std::vector<double>& gpus) {
  Shares shares = raise_level(claims, gpus, [](const Claim& claim) { return claim.remaining.value(); });
  shares.objective = shares.objective > 0 ? 1 / shares.objective : 0;
  return shares;
}

}  // namespace gputwin::inline workloads::gavel
