#pragma once

#include <string>
#include <vector>

#include "base/io/field.hpp"

namespace gputwin::viz {

/// A knob is a key of the scenario that the what-if panel offers.
struct Knob {
  std::string label;
  /// The key is a dotted path.
  std::string key;
  std::string original;
  std::string value;
  /// There are no choices where the value is typed.
  std::vector<std::string> choices;
  /// These keys were worked out from this one, and go back to their defaults when it changes.
  std::vector<std::string> dependants;
};

/// The scenario must be resolved. `policies` is what `gputwin list policies --json` prints.
std::vector<Knob> knobs_of(const Field& scenario, const Field& policies);
/// Gives KEY=VALUE for what differs from the original, after KEY=null for the dependants.
std::vector<std::string> overrides_of(const std::vector<Knob>& knobs);
/// Gives a text such as "tp 4, policy srtf".
std::string changes_text(const std::vector<Knob>& knobs);

}  // namespace gputwin::viz
