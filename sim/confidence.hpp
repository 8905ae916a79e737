#pragma once

#include "formats/result.hpp"
#include "formats/scenario.hpp"
#include "workloads/training/training.hpp"

namespace gputwin::sim {

/// The true peak memory over the predicted one lay between these in nine of ten measurements.
struct MemoryError {
  double low = 1;
  double high = 1;
};

MemoryError memory_error();

/// Takes the error range from the residuals of the validation. It is wider for a scenario unlike the measured ones.
Confidence confidence_in(const Training& training, const Cluster& cluster);
Confidence confidence_in(const CollectiveBenchmark& benchmark, const Cluster& cluster);

/// Says which figures came from the cluster's profiles, lists what was guessed of the measured links, and warns of
/// links that were measured far from their rating.
void report_calibration(const Scenario& scenario, Result& result);

}  // namespace gputwin::sim
