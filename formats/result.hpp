#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hardware/catalogue/calibration.hpp"
#include "workloads/collective/collective_benchmark.hpp"
#include "workloads/jobs/jobs_result.hpp"
#include "workloads/replay/replay.hpp"
#include "workloads/training/training_result.hpp"

namespace gputwin::inline formats {

/// How far a predicted time can be trusted.
struct Confidence {
  /// The true time over the predicted one lay between these in nine of ten comparable measurements.
  double low = 1;
  double high = 1;
  /// The ways in which the scenario lies outside what was measured.
  std::vector<std::string> unvalidated;
  /// The true peak memory over the predicted one lay between these.
  double memory_low = 1;
  double memory_high = 1;
};

struct Result {
  std::string name;
  std::variant<TrainingResult, CollectiveResult, JobsResult, ReplayResult> figures;
  Confidence confidence;
  std::vector<std::string> warnings;
  /// Empty without profiles.
  std::vector<FigureSource> sources;
  /// These sentences say what the result rests on and nobody stated.
  std::vector<std::string> assumed;
};

}  // namespace gputwin::inline formats
