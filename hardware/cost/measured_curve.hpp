#pragma once

#include <vector>

#include "hardware/measurement.hpp"

namespace gputwin::inline hardware {

struct CurvePoint {
  Bytes bytes;
  Seconds time;
};

/// Gives the good samples of a collective by rising size, with the median of those of one size.
std::vector<CurvePoint> curve_of(const Measurement& measurement);

/// Gives the time that one thread needs to launch for all its GPUs, or zero where each GPU had its own.
Seconds launch_floor(const Measurement& measurement);

/// Below this many launch floors a time tells of the benchmark's host, not of the links.
inline constexpr double floors_of_the_host = 3;

/// A correction says how a measured collective departs from the model.
class Correction {
 public:
  struct Point {
    Bytes bytes;
    double ratio = 1;
  };

  /// There must be some points, in order of rising size.
  explicit Correction(std::vector<Point> points) : points_(std::move(points)) {}

  /// Interpolates between the points, and holds the last one. Below the first it fades out, unless that is all latency.
  [[nodiscard]] double ratio_at(Bytes bytes) const;

 private:
  std::vector<Point> points_;
};

}  // namespace gputwin::inline hardware
