#pragma once

#include <string>

#include "base/io/field.hpp"
#include "formats/scenario.hpp"

namespace gputwin::study {

/// Times are comparable only between scenarios that ask for as much work.
struct WorkAsked {
  /// The size is a model's parameters, the GPU time that jobs ask for, or the bytes that a collective moves.
  double size = 1;
  /// A training step has this many tokens or samples. Steps of different batches are compared by their time for one.
  double batch = 1;
};

WorkAsked work_of(const Scenario& scenario);

/// Says what a result left undone of its own scenario, such as "2 jobs rejected". The text is empty if all was done.
std::string shortfall_of(const Field& result);

}  // namespace gputwin::study
