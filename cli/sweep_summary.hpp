#pragma once

#include <string>
#include <vector>

#include "study/sweep/comparison.hpp"

namespace gputwin::cli {

/// The last part of each key, where that tells them apart.
std::vector<std::string> short_names(const std::vector<std::string>& keys);
/// The table of a sweep, as people read it. The first row is its header.
std::vector<std::vector<std::string>> comparison_cells(const study::Comparison& comparison);
/// Sentences on how to read the table.
std::vector<std::string> comparison_notes(const study::Comparison& comparison);
std::string summarize_comparison(const study::Comparison& comparison);
/// The first few failures, and the first few distinct warnings of the results.
std::vector<std::string> warnings_of_variants(const std::vector<study::VariantOutcome>& outcomes);
std::string tally_of(const std::vector<study::VariantOutcome>& outcomes, const std::string& folder);

}  // namespace gputwin::cli
