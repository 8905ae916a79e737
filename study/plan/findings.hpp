#pragma once

#include <string>
#include <vector>

#include "study/plan/planner.hpp"

namespace gputwin::study {

/// In runs, and cut short if there are many.
std::string gpu_list(const std::vector<GpuId>& gpus, const Cluster& cluster);

/// The objective's metric, over the whole run where its length is known: seconds, money or joules.
double objective_value(const PlanMetrics& metrics, Objective objective);
std::string objective_text(const PlanMetrics& metrics, Objective objective);

/// The sentences say what the slower GPUs do to time and cost, which GPUs stay idle, and what other software would win.
std::vector<std::string> findings_of(const PlanReport& report, const PlanningProblem& problem);

}  // namespace gputwin::study
