#pragma once

#include <functional>
#include <string>
#include <vector>

#include "hardware/measurement.hpp"
#include "real/rank/rank.hpp"
#include "real/rank/workspace.hpp"

namespace gputwin::real {

/// Every benchmark of a survey shares the rank, its memory, the way of timing, and the record so far.
class Bench {
 public:
  explicit Bench(const Rank& own);

  const Rank& rank;
  Device& device;
  const bool quick;
  const bool on_cpu;
  Workspace workspace;

  /// One operand or message may take at most this much.
  [[nodiscard]] Bytes largest() const { return workspace.size() / 8; }
  /// Gives a measurement with this rank's place and today's date, and no samples.
  [[nodiscard]] Measurement blank(MeasurementKind kind) const;
  [[nodiscard]] const std::string& gpu_of(int other) const { return gpus_[other]; }
  [[nodiscard]] const std::vector<std::string>& gpus() const { return gpus_; }

  /// Repeats until the median is steady or the time is up. `once` returns one reading.
  Sample settle(const std::function<Seconds()>& once);
  /// Does the same on all the ranks at once, and takes each reading from the slowest. A rank that has no part returns
  /// zero.
  Sample settle_together(const std::function<Seconds()>& once);
  /// Uses the device's timer, over as many laps of `work` as outlast the timer's grain.
  Sample time_kernels(const std::function<void()>& work);

  /// Saves it at once, so that an interrupted survey keeps it. It replaces an earlier state of the same measurement.
  void record(const Measurement& measurement);
  /// All the ranks begin each part together, so that they load the host as they would in training.
  void begin(std::string_view part, double share_done);

 private:
  Sample repeat(const std::function<std::vector<double>()>& round, const std::function<bool(bool)>& agree) const;

  std::vector<std::string> gpus_;
  std::vector<Measurement> recorded_;
};

/// Measures GEMMs, memory traffic, launches, host copies and power.
void survey_device(Bench& bench);
/// Measures pairs, collectives, and a collective beside a GEMM.
void survey_links(Bench& bench);

}  // namespace gputwin::real
