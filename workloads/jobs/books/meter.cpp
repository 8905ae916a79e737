#include "workloads/jobs/books/meter.hpp"

#include <algorithm>

namespace gputwin::inline workloads {
namespace {

constexpr std::size_t most_samples = 256;
constexpr Seconds first_interval(1.0 / 1024);

void halve(ClusterSeries& series) {
  std::vector<ClusterSample> merged((series.samples.size() + 1) / 2);
  for (std::size_t index = 0; index < series.samples.size(); ++index) merged[index / 2].add(series.samples[index], 1);
  series.samples = std::move(merged);
  series.interval *= 2;
}

}  // namespace

Meter::Meter(const Cluster& cluster, Seconds start)
    : cluster_(cluster),
      now_(start),
      level_{.power = cluster.idle_power()},
      series_{start, first_interval},
      types_(cluster.gpu_types.size()),
      claims_(cluster.gpus.size()),
      jobs_by_node_(cluster.nodes.size()) {
  for (const NodeGroup& group : cluster.groups) {
    for (int card = 0; card < group.cards(); ++card) types_[group.card_type(card)].cards += group.count;
  }
}

void Meter::advance_to(Seconds now) {
  const Seconds elapsed = now - now_;
  if (!elapsed.positive()) return;
  level_.stranded_gpus = std::max(0.0, cards_in_used_nodes_ - level_.busy_gpus);
  total_.add(level_, elapsed.value());
  for (TypeUse& type : types_) {
    type.busy_time += elapsed * type.busy;
    type.energy += type.power * elapsed;
  }
  longest_queue_ = std::max(longest_queue_, static_cast<int>(level_.queued));
  peak_power_ = std::max(peak_power_, level_.power);
  add_to_series(now);
  now_ = now;
}

void Meter::add_to_series(Seconds now) {
  while (now - series_.start > series_.interval * most_samples) halve(series_);
  double from = (now_ - series_.start) / series_.interval;
  const double to = (now - series_.start) / series_.interval;
  for (auto index = static_cast<std::size_t>(from); from < to; ++index) {
    const double end = std::min(to, static_cast<double>(index + 1));
    series_.samples.resize(std::max(series_.samples.size(), index + 1));
    series_.samples[index].add(level_, (end - from) * series_.interval.value());
    from = end;
  }
}

void Meter::count_jobs(int queued, int running) {
  level_.queued = queued;
  level_.running = running;
  if (running > 0) return;
  // Sums of many fractions leave a trace of rounding.
  level_ = {.queued = level_.queued, .failed_gpus = level_.failed_gpus, .power = cluster_.idle_power()};
}

void Meter::count_node(int node, int sign) {
  const bool was_used = jobs_by_node_[node] > 0;
  jobs_by_node_[node] += sign;
  if (was_used == (jobs_by_node_[node] > 0)) return;
  const NodeGroup& group = cluster_.groups[cluster_.nodes[node].group];
  cards_in_used_nodes_ += sign * group.cards();
  level_.cost_per_hour += sign * group.price_per_hour.value_or(0);
}

void Meter::count_nodes(const Allocation& allocation, int sign) {
  for (const GpuId gpu : allocation.gpus) count_node(cluster_.gpus[gpu].node, sign);
  for (const Allocation::Host& host : allocation.hosts) count_node(host.node, sign);
}

Seconds Meter::crowded_time(GpuId gpu) const {
  constexpr double rounding = 1e-9;
  const Claims& claims = claims_[gpu];
  return claims.sum > 1 + rounding ? claims.crowded + (now_ - claims.since) * (1 - 1 / claims.sum) : claims.crowded;
}

void Meter::count_gpu(GpuId gpu, double claim, const GpuLoad& load, int sign) {
  const NodeGroup& group = cluster_.group_of(gpu);
  TypeUse& type = types_[group.card_type(group.card_of(cluster_.gpus[gpu].slot))];
  Claims& claims = claims_[gpu];
  const double was_busy = std::min(1.0, claims.sum);
  claims = {claims.sum + sign * claim, crowded_time(gpu), now_};
  const double busier = cluster_.size_of(gpu) * (std::min(1.0, claims.sum) - was_busy);
  type.busy += busier;
  type.power += load.above_idle * sign;
  level_.busy_gpus += busier;
  level_.active_gpus += sign * cluster_.size_of(gpu) * load.activity;
  level_.power += load.above_idle * sign;
}

void Meter::add_prices(JobsResult& result) const {
  const auto sum_of = [&](std::optional<double> NodeGroup::* price) -> std::optional<double> {
    double sum = 0;
    for (const NodeGroup& group : cluster_.groups) {
      const std::optional<double>& each = group.*price;
      if (group.count > 0 && !each) return std::nullopt;
      sum += group.count * each.value_or(0);
    }
    return sum;
  };
  result.purchase_price = sum_of(&NodeGroup::purchase_price);
  if (const auto rate = sum_of(&NodeGroup::price_per_hour)) {
    result.cost = total_.cost_per_hour / hours(1).value();
    result.standing_cost = *rate * (result.makespan / hours(1));
  }
}

void Meter::add_figures(JobsResult& result) const {
  const Seconds span = now_ - series_.start;
  result.makespan = span;
  const double per_second = span.positive() ? 1 / span.value() : 0;
  int cards = 0;
  for (std::size_t index = 0; index < types_.size(); ++index) {
    const TypeUse& use = types_[index];
    if (use.cards == 0) continue;
    const GpuType& type = cluster_.gpu_types[index];
    result.gpu_types.push_back({type.name, use.cards, use.busy_time.value() * per_second / use.cards,
                                use.energy + type.idle_power * span * use.cards});
    result.energy += result.gpu_types.back().energy;
    cards += use.cards;
  }
  for (const NodeGroup& group : cluster_.groups) result.energy += group.host_power * span * group.count;
  result.utilization = total_.busy_gpus * per_second / cards;
  result.activity = total_.active_gpus * per_second / cards;
  result.fragmentation = total_.stranded_gpus * per_second / cards;
  result.mean_queue = total_.queued * per_second;
  result.longest_queue = longest_queue_;
  result.peak_gpu_power = peak_power_;
  add_prices(result);
  result.series = {series_.start, series_.interval};
  for (const ClusterSample& sum : series_.samples) {
    const Seconds left = span - series_.interval * static_cast<double>(result.series.samples.size());
    if (left.positive()) result.series.samples.emplace_back().add(sum, 1 / std::min(left, series_.interval).value());
  }
}

}  // namespace gputwin::inline workloads
