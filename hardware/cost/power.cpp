#include "hardware/cost/power.hpp"

#include <algorithm>
#include <cmath>

#include "base/transformed.hpp"

namespace gputwin::inline hardware {
namespace {

Watts full_draw(const GpuType& gpu) { return std::max(gpu.idle_power, gpu.tdp * gpu.constants.busy_power_share); }

/// This is the inverse of `operating_point`.
Watts draw_at(double speed, const GpuType& gpu) {
  const double share = std::max(std::pow(speed, gpu.constants.power_exponent), speed / gpu.constants.power_floor_slope);
  return gpu.idle_power + (full_draw(gpu) - gpu.idle_power) * share;
}

Watts draw_of_share(double share, const GpuType& gpu) {
  return share < 1 ? gpu.idle_power + (full_draw(gpu) - gpu.idle_power) * share : full_draw(gpu);
}

/// Gives the largest number up to 1 that is affordable, where all smaller ones are.
template <class Affordable>
double most_affordable(Affordable affordable) {
  if (affordable(1)) return 1;
  constexpr int halvings = 40;
  double most = 0;
  for (int halving = 1; halving <= halvings; ++halving) {
    if (const double more = most + std::ldexp(1, -halving); affordable(more)) most = more;
  }
  return std::max(most, std::ldexp(1, -halvings));
}

}  // namespace

/// Voltage falls with the clock, which saves much for little, until it can fall no further. So the share
/// of the draw above idle is max(speed^power_exponent, speed / power_floor_slope).
OperatingPoint operating_point(const GpuType& gpu, Watts limit) {
  const Watts full = full_draw(gpu);
  if (limit >= full) return {full, 1};
  const double share = (limit - gpu.idle_power) / (full - gpu.idle_power);
  return {limit,
          1 / std::min(std::pow(share, 1 / gpu.constants.power_exponent), share * gpu.constants.power_floor_slope)};
}

Watts limit_at(double share, GpuId gpu, const Cluster& cluster) {
  const Watts allowed = draw_of_share(share, cluster.type_of(gpu));
  const std::optional<Watts>& limit = cluster.group_of(gpu).power_limit;
  return limit ? std::min(allowed, *limit * cluster.size_of(gpu)) : allowed;
}

/// What a node's own limit saves goes to no other GPU, or that limit would speed the others up.
double budget_share(const Cluster& cluster, const std::vector<BusyGpus>& busy) {
  if (!cluster.power_budget) return 1;
  const Watts headroom = *cluster.power_budget - cluster.idle_power();
  return most_affordable([&](double share) {
    Watts above_idle;
    for (const auto& [like, count] : busy) {
      const GpuType& gpu = cluster.type_of(like);
      above_idle += (draw_of_share(share, gpu) - gpu.idle_power) * count;
    }
    return above_idle <= headroom;
  });
}

std::vector<Watts> balanced_limits(double share, const std::vector<GpuId>& gpus, const std::vector<double>& times,
                                   const Cluster& cluster) {
  Watts allowance;
  double least_time = 0;
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    const GpuId gpu = gpus[index];
    allowance += limit_at(share, gpu, cluster);
    least_time =
        std::max(least_time, times[index] * operating_point(cluster.type_of(gpu), limit_at(1, gpu, cluster)).slowdown);
  }
  std::vector<Watts> limits(gpus.size());
  const auto set_limits = [&](double pace) {
    // A GPU with next to nothing to do still needs some power above idle.
    constexpr double slowest = 1e-6;
    Watts sum;
    for (std::size_t index = 0; index < gpus.size(); ++index) {
      limits[index] = draw_at(pace * std::max(slowest, times[index] / least_time), cluster.type_of(gpus[index]));
      sum += limits[index];
    }
    return sum;
  };
  set_limits(most_affordable([&](double pace) { return set_limits(pace) <= allowance; }));
  return limits;
}

std::vector<Watts> power_limits(const Cluster& cluster, const std::vector<GpuId>& busy) {
  const double share = budget_share(cluster, transformed(busy, [](GpuId gpu) { return BusyGpus{gpu, 1}; }));
  std::vector<Watts> limits(cluster.gpus.size());
  for (GpuId gpu = 0; gpu < cluster.gpu_count(); ++gpu) limits[gpu] = limit_at(share, gpu, cluster);
  return limits;
}

}  // namespace gputwin::inline hardware
