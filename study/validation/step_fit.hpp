#pragma once

#include "formats/scenario.hpp"

namespace gputwin::study {

struct StepFit {
  /// This corrects the scenario's framework, on top of the profiles that the scenario has.
  Profile profile;
  Seconds before;
  Seconds after;
};

/// One number cannot say which part of the software is slow. So the difference is shared among the framework's
/// constants, by how much each varies between software stacks and how much this step depends on it.
/// Throws InputError if the scenario is not of training, or no software could give this time.
StepFit fit_step_time(Scenario scenario, Seconds measured);

}  // namespace gputwin::study
