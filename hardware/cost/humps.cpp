#include <algorithm>
#include <ranges>

#include "hardware/cost/collective_time.hpp"

namespace gputwin::inline hardware {
namespace {

constexpr double far = 1.75;

std::vector<CurvePoint> without_those_slower_than_larger(const std::vector<CurvePoint>& curve) {
  std::vector<CurvePoint> kept;
  Seconds least_later = Seconds::unlimited();
  for (const CurvePoint& point : std::views::reverse(curve)) {
    if (point.time <= least_later * far) kept.push_back(point);
    least_later = std::min(least_later, point.time);
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace

std::vector<CurvePoint> curve_without_humps(const Measurement& measurement, const GroupShape& group) {
  std::vector<CurvePoint> curve = without_those_slower_than_larger(curve_of(measurement));
  if (curve.size() < 3) return curve;
  const auto cost_of = [&](const CurvePoint& point) { return collective_cost(measurement.op, point.bytes, group); };
  // The smallest size tells of the latency, and the largest of the rate.
  const double latency_ratio = curve.front().time / cost_of(curve.front()).alone();
  const double transfer_ratio = curve.back().time / cost_of(curve.back()).alone();
  const auto is_in_hump = [&](const CurvePoint& point) {
    const CollectiveCost cost = cost_of(point);
    return point.time > (cost.latency * latency_ratio + cost.transfer * transfer_ratio) * far;
  };
  const auto last = std::prev(curve.end());
  curve.erase(std::remove_if(std::next(curve.begin()), last, is_in_hump), last);
  return curve;
}

}  // namespace gputwin::inline hardware
