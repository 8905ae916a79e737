#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "hardware/measurement.hpp"
#include "real/rank/rank.hpp"
#include "real/rank/workspace.hpp"

namespace gputwin::real {

/// Measures this rank's device and its links. Each measurement is left in the task's survey folder as it is made.
RankRecord run_survey(const Rank& rank);

/// Gives all that each rank has left there so far.
std::vector<std::vector<Measurement>> collect_survey(const std::filesystem::path& folder, int ranks);

std::filesystem::path survey_file(const std::filesystem::path& folder, int rank);

/// Gives the ranks of each host, with the hosts in the order of their first ranks.
std::vector<Group> by_host(const std::vector<RankPlacement>& placements);

/// Gives the groups whose collectives a survey times, with everyone first. Each kind of GPU gets groups of its own,
/// since a mixed one does not tell which kind held it back. `gpus` names the GPU of each rank.
std::vector<Group> survey_groups(const std::vector<Group>& hosts, const std::vector<std::string>& gpus, bool quick);

/// Every benchmark of a survey shares the rank, its memory, the way of timing, and the record so far.
class Bench {
 public:
  explicit Bench(const Rank& own);

  const Rank& rank;
  Device& device;
  const bool quick;
  const bool on_cpu;
  Workspace workspace;
  /// This names the GPU of each rank.
  const std::vector<std::string> gpus;

  /// One operand or message may take at most this much.
  [[nodiscard]] Bytes largest() const { return workspace.size() / 8; }
  /// Gives a measurement with this rank's place and today's date, and no samples.
  [[nodiscard]] Measurement blank(MeasurementKind kind) const;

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

  std::vector<Measurement> recorded_;
};

/// Measures GEMMs, memory traffic, launches, host copies and power.
void survey_device(Bench& bench);
/// Measures pairs, collectives, and a collective beside a GEMM.
void survey_links(Bench& bench);

}  // namespace gputwin::real
