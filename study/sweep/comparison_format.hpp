#pragma once

#include <string>

#include "study/sweep/comparison.hpp"

namespace gputwin::study {

/// The file has a line for each row of the comparison.
std::string write_summary_csv(const Comparison& comparison);
/// The file has a line for each variant.
std::string write_runs_csv(const Matrix& matrix, const std::vector<VariantOutcome>& outcomes,
                           const Comparison& comparison);
Json write_comparison(const Matrix& matrix, const std::vector<VariantOutcome>& outcomes, const Comparison& comparison);

}  // namespace gputwin::study
