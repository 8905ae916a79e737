#pragma once

#include <string>

#include "base/io/field.hpp"
#include "formats/scenario.hpp"

namespace gputwin::study {

/// How much a scenario asks for. Times are comparable only between scenarios that ask for as much.
struct WorkAsked {
  /// A model's parameters, the GPU time that jobs ask for, or the bytes that a collective moves.
  double size = 1;
  /// The tokens or samples of a training step. A step of fewer is compared by its time for each.
  double batch = 1;
};

WorkAsked work_of(const Scenario& scenario);

/// What a result left undone of its own scenario, such as "2 jobs rejected". It is empty if all was done.
std::string shortfall_of(const Field& result);

}  // namespace gputwin::study
