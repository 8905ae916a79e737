#pragma once

#include <string>
#include <vector>

#include "study/sweep/comparison.hpp"
#include "viz/report/page.hpp"

namespace gputwin::cli {

std::string summarize_comparison(const study::Comparison& comparison);
/// Lists the first few distinct warnings of the results, and the first few failures.
std::vector<std::string> warnings_of_variants(const std::vector<study::VariantOutcome>& outcomes);
std::string tally_of(const std::vector<study::VariantOutcome>& outcomes, const std::string& folder);

viz::Page sweep_page(const std::string& name, const study::Comparison& comparison,
                     const std::vector<std::string>& warnings);

}  // namespace gputwin::cli
