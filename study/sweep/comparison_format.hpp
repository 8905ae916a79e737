#pragma once

#include <string>

#include "study/sweep/comparison.hpp"

namespace gputwin::study {

/// A row for each row of the comparison.
std::string write_summary_csv(const Comparison& comparison);
/// A row for each variant.
std::string write_runs_csv(const Matrix& matrix, const std::vector<VariantOutcome>& outcomes,
                           const Comparison& comparison);
Json write_comparison(const Matrix& matrix, const std::vector<VariantOutcome>& outcomes, const Comparison& comparison);

}  // namespace gputwin::study
