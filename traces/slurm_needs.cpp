#include "traces/slurm_needs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"

namespace gputwin::traces {
namespace {

/// A site may choose any numbers. Slurm's manual has 100 for MPS, so that a count reads as a percentage.
constexpr int usual_shards = 8;
constexpr int usual_mps = 100;

double on_each_node(const Tres& tres, Tres::Generic Tres::* units) {
  return (tres.*units).count() / std::max(1, tres.nodes);
}

/// Gives the GPUs that an expression such as `ib&a100` or `[a100|v100]` asks for. It gives none if other features may
/// stand in their place.
std::vector<std::string> gpus_named_in(std::string expression) {
  const bool has_alternatives = expression.find('|') != std::string::npos;
  std::ranges::replace_if(
      expression, [](char mark) { return std::string_view("&|[]()").find(mark) != std::string_view::npos; }, ',');
  std::vector<std::string> gpus;
  for (const std::string& counted : split_names(lower_case(expression), ',')) {
    std::string feature = counted.substr(0, counted.find('*'));
    if (catalogue::find_gpu(feature) != nullptr) {
      gpus.push_back(std::move(feature));
    } else if (has_alternatives) {
      return {};
    }
  }
  return gpus;
}

}  // namespace

SlurmNeeds::SlurmNeeds(const std::vector<SlurmRecord>& records, const Field& options)
    : shards_(division_of(records, &Tres::shards, options, "shards_per_gpu", usual_shards)),
      mps_(division_of(records, &Tres::mps, options, "mps_per_gpu", usual_mps)),
      type_received_(job_guess("a job is taken to have asked for the type of GPU that it got; export ReqTRES, or set "
                               R"("gpu_type" in jobs.rules)",
                               "gpu_type")),
      constraint_met_(job_guess("a --constraint is taken to allow the types of GPU that jobs with it got, or any if "
                                R"(they got every type; set "gpu_type" in jobs.rules)",
                                "gpu_type")) {
  read_constraints(records);
}

SlurmNeeds::Division SlurmNeeds::division_of(const std::vector<SlurmRecord>& records, Tres::Generic Tres::* units,
                                             const Field& options, std::string_view key, int usual) {
  if (const auto stated = options.find(key)) return {static_cast<double>(units_per_gpu_value().read(*stated))};
  double per_gpu = usual;
  for (const SlurmRecord& record : records) {
    if (record.allocated.gpus.count() == 0)
      per_gpu = std::max(per_gpu, std::ceil(on_each_node(record.allocated, units)));
  }
  const std::string_view name = units == &Tres::shards ? "shard" : "mps";
  return {per_gpu, job_guess(fmt::format("a GPU is taken to have {} of gres/{}; give jobs.{} as in gres.conf", per_gpu,
                                         name, key),
                             "gpus")};
}

void SlurmNeeds::read_constraints(const std::vector<SlurmRecord>& records) {
  std::set<std::string> all;
  std::map<std::string, std::set<std::string>> received;
  for (const SlurmRecord& record : records) {
    const std::vector<std::string>& types = record.allocated.gpu_types;
    all.insert(types.begin(), types.end());
    if (!record.constraints.empty()) received[record.constraints].insert(types.begin(), types.end());
  }
  for (auto& [expression, types] : received) {
    const std::vector<std::string> named = gpus_named_in(expression);
    if (named.empty() && types == all) types.clear();
    types.insert(named.begin(), named.end());
    constraints_[expression] = {{types.begin(), types.end()}, named.empty()};
  }
}

void SlurmNeeds::add_gpus(JobEntry& entry, const SlurmRecord& record) const {
  const Tres& held = record.allocated.has_gpus() ? record.allocated : record.requested;
  entry.job.gpus = std::min<double>(held.gpus.count(), limits::gpus);
  const bool asked_for_share = record.requested.has_gpus() && record.requested.gpus.count() == 0;
  if (entry.job.gpus > 0 && !asked_for_share) return;
  for (const auto& [units, division] : {std::pair(&Tres::shards, &shards_), std::pair(&Tres::mps, &mps_)}) {
    const double share = (held.*units).count() / division->per_gpu;
    if (share == 0) continue;
    // Shares count thousandths, and are rounded down so that those which filled a GPU still fit on it.
    entry.job.gpus = share > 1 ? std::min<double>(std::ceil(share), limits::gpus)
                               : std::max(1.0, std::floor(share * 1000 + 1e-9)) / 1000;
    if (division->guess) entry.guesses.push_back(division->guess);
  }
}

void SlurmNeeds::add_types(JobEntry& entry, const SlurmRecord& record) const {
  std::vector<std::string>& types = entry.job.gpu_types;
  types = record.requested.empty ? record.allocated.gpu_types : record.requested.gpu_types;
  if (record.requested.empty && !types.empty()) entry.guesses.push_back(type_received_);
  if (!types.empty() || record.constraints.empty()) return;
  const Constraint& constraint = constraints_.at(record.constraints);
  types = constraint.gpu_types;
  if (constraint.guessed) entry.guesses.push_back(constraint_met_);
}

void SlurmNeeds::add_to(JobEntry& entry, const SlurmRecord& record) const {
  Job& job = entry.job;
  const Tres& held = record.allocated;
  job.cpus = held.cpus;
  job.memory = held.memory;
  job.nodes = held.nodes;
  job.recorded_nodes = held.nodes;
  add_gpus(entry, record);
  if (job.gpus == 0) return;
  // A request counts the least nodes. A job that got more left their number to Slurm.
  if (record.requested.nodes > 0 && record.requested.nodes < held.nodes) job.nodes = 0;
  add_types(entry, record);
  job.recorded_on = held.gpu_types;
  if (job.recorded_on.empty() && job.gpu_types.size() == 1) job.recorded_on = job.gpu_types;
}

}  // namespace gputwin::traces
