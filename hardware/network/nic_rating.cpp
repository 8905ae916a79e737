#include "hardware/network/nic_rating.hpp"

#include <algorithm>

#include "hardware/cluster.hpp"
#include "hardware/collective.hpp"
#include "hardware/cost/measured_curve.hpp"

namespace gputwin::inline hardware {
namespace {

/// Gives the first of the ratings that are sold which carries this rate.
Bandwidth usual_rating_for(Bandwidth rate) {
  constexpr auto gigabits = std::to_array<double>({1, 10, 25, 40, 50, 100, 200, 400, 800, 1600});
  constexpr double rounding = 0.999;
  const double needed = rate / gigabytes_per_second(1.0 / 8) * rounding;
  return gigabytes_per_second(*std::lower_bound(gigabits.begin(), gigabits.end() - 1, needed) / 8);
}

/// Gives the fastest of those ratings that the GPU's PCIe link can fill.
Bandwidth rating_matched_to(const GpuType& gpu) { return usual_rating_for(gpu.pcie_bandwidth / 2); }

/// Large nodes with NVLink mostly have the NICs that match their PCIe, and those of four GPUs seldom go beyond 200Gb/s.
Bandwidth commonest_rating(const GpuType& gpu, int gpus) {
  constexpr int small_node = 4;
  const Bandwidth matched = rating_matched_to(gpu);
  return gpus > small_node ? matched : std::min(matched, gigabytes_per_second(25));
}

/// The curves show these rates through one NIC, depending on how they are read.
struct Readings {
  /// This rate is from the curves that can be read in only one way.
  Bandwidth certain;
  /// A ring is among those curves. Sends seldom fill a NIC, so they only bound its rating.
  bool settled = false;
  /// An all-reduce on two nodes can be read in these two ways.
  Bandwidth as_tree;
  Bandwidth as_ring;
  /// A node has at least this many.
  int gpus = 0;

  void add(const Measurement& curve, int nodes, int nics) {
    Bandwidth rate;
    for (const CurvePoint& point : curve_of(curve)) rate = std::max(rate, point.bytes / point.time);
    const int per_node = (curve.ranks + nodes - 1) / nodes;
    gpus = std::max({gpus, per_node, nics});
    const int used = std::min(nics, per_node);
    if (curve.op == CollectiveOp::send_recv) {
      certain = std::max(certain, rate);
    } else if (curve.op == CollectiveOp::all_to_all) {
      certain = std::max(certain, rate * per_node * (nodes - 1) / nodes / used);
    } else if (curve.op == CollectiveOp::all_reduce && nodes == 2 && per_node > 1) {
      as_tree = std::max(as_tree, rate / used);
      as_ring = std::max(as_ring, rate * bus_factor(curve.op, curve.ranks) / used);
    } else {
      certain = std::max(certain, rate * bus_factor(curve.op, curve.ranks) / used);
      settled = settled || rate.positive();
    }
  }
};

/// NCCL takes the tree where the NICs hold it back, and a tree falls well short of their line rate. On nodes with
/// NVLink, the commonest rating wins wherever it explains either reading.
Bandwidth likelier_rating(const Readings& readings, const GpuType& gpu) {
  constexpr double most_of_a_tree = 0.85;
  const Bandwidth ring = usual_rating_for(readings.as_ring);
  const Bandwidth commonest = commonest_rating(gpu, readings.gpus);
  const bool explains = commonest == ring || commonest == usual_rating_for(readings.as_tree);
  if (explains && gpu.usual_interconnect != Interconnect::pcie) return commonest;
  return std::min({usual_rating_for(readings.as_tree / most_of_a_tree), ring, rating_matched_to(gpu)});
}

}  // namespace

std::optional<NicRating> nic_rating_of(const std::vector<const Measurement*>& measurements, int nics,
                                       const GpuType& gpu) {
  Readings readings;
  for (const Measurement* curve : measurements) {
    const int nodes = curve->nodes.value_or(1);
    if (curve->kind == MeasurementKind::collective && nodes > 1) readings.add(*curve, nodes, nics);
  }
  const Bandwidth least = std::max(readings.certain, readings.as_tree);
  if (!least.positive()) return std::nullopt;
  const Bandwidth lowest = std::max(usual_rating_for(least), least);
  if (readings.settled || !readings.as_tree.positive()) return NicRating{least, lowest, std::nullopt};
  const Bandwidth likeliest = std::max(lowest, likelier_rating(readings, gpu));
  const Bandwidth other = likeliest > lowest ? lowest : std::max(lowest, usual_rating_for(readings.as_ring));
  return NicRating{least, likeliest, other == likeliest ? std::nullopt : std::optional(other)};
}

}  // namespace gputwin::inline hardware
