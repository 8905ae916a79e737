#pragma once

#include <span>
#include <string>

#include "study/sweep/comparison.hpp"

namespace gputwin::study {

/// Says why a row of these repeats cannot be ranked, whatever the other rows did. The text is empty if every repeat did
/// all its work.
std::string shortfall_of(std::span<const VariantOutcome> repeats);

/// Sets each row against the best by the first figure shown, if that is a time. A row that did less work than another
/// takes no part, and gets the reason.
void rank_rows(Comparison& comparison);

}  // namespace gputwin::study
