#pragma once

#include <string>

#include "base/io/json.hpp"
#include "workloads/training/training_result.hpp"

namespace gputwin::inline workloads {

void add_figures(Json& json, const TrainingResult& result, const Confidence& confidence);
std::string summarize(const TrainingResult& result, const Confidence& confidence);
/// Says which GPUs have too little memory. The text is empty for a step that fits.
std::string misfit_text(const TrainingResult& result, const Confidence& confidence);
/// Gives a table's cell with a time and its share of the step.
std::string part_of_step_text(Seconds part, Seconds step_time);

}  // namespace gputwin::inline workloads
