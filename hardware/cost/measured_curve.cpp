#include "hardware/cost/measured_curve.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/statistics.hpp"

namespace gputwin::inline hardware {
namespace {

/// Up to this size a collective is all latency.
constexpr Bytes small(64 * 1024);

}  // namespace

std::vector<CurvePoint> curve_of(const Measurement& measurement) {
  std::map<double, std::vector<double>> by_size;
  for (const Sample& sample : measurement.samples) {
    if (sample.flag.empty()) by_size[sample.bytes.value()].push_back(sample.time.value());
  }
  std::vector<CurvePoint> curve;
  curve.reserve(by_size.size());
  for (const auto& [size, times] : by_size) curve.push_back({Bytes(size), Seconds(median(times))});
  return curve;
}

Seconds launch_floor(const Measurement& measurement) {
  if (!measurement.one_thread) return {};
  std::vector<double> times;
  for (const CurvePoint& point : curve_of(measurement)) {
    if (point.bytes <= small) times.push_back(point.time.value());
  }
  return Seconds(times.empty() ? 0 : median(times));
}

double Correction::ratio_at(Bytes bytes) const {
  const auto above = std::ranges::lower_bound(points_, bytes, {}, &Point::bytes);
  if (above == points_.end()) return points_.back().ratio;
  if (above == points_.begin()) return 1 + (above->ratio - 1) * std::min(1.0, std::max(bytes, small) / above->bytes);
  const Point& below = *std::prev(above);
  const double along = std::log(bytes / below.bytes) / std::log(above->bytes / below.bytes);
  return below.ratio * std::pow(above->ratio / below.ratio, along);
}

}  // namespace gputwin::inline hardware
