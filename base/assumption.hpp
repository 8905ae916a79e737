#pragma once

#include <string>
#include <vector>

namespace gputwin::inline base {

/// An assumption is something that a result rests on and nobody stated.
struct Assumption {
  /// The sentence says what was taken to be so, and how to state it.
  std::string text;
  /// The guess is the value of this key, a dotted path in the object that holds the assumption. It may be empty.
  std::string key;

  bool operator==(const Assumption&) const = default;
};

using Assumptions = std::vector<Assumption>;

}  // namespace gputwin::inline base
