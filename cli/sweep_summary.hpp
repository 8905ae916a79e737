#pragma once

#include <string>
#include <vector>

#include "study/sweep/comparison.hpp"

namespace gputwin::cli {

/// Gives the last part of each key, where that tells the keys apart.
std::vector<std::string> short_names(const std::vector<std::string>& keys);
/// Gives the table of a sweep as people read it. The first row is its header.
std::vector<std::vector<std::string>> comparison_cells(const study::Comparison& comparison);
/// Gives sentences on how to read the table.
std::vector<std::string> comparison_notes(const study::Comparison& comparison);
std::string summarize_comparison(const study::Comparison& comparison);
/// Lists the first few distinct warnings of the results, and the first few failures.
std::vector<std::string> warnings_of_variants(const std::vector<study::VariantOutcome>& outcomes);
std::string tally_of(const std::vector<study::VariantOutcome>& outcomes, const std::string& folder);

}  // namespace gputwin::cli
