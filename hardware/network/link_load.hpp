#pragma once

namespace gputwin::inline hardware {

struct LinkLoad {
  int link = 0;
  /// This many bytes cross the link for each byte of the flow.
  double weight = 1;
};

}  // namespace gputwin::inline hardware
