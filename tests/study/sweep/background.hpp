#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/pinned.hpp"

namespace gputwin::study {

/// Runs a program beside the test, and kills it with SIGKILL when this object goes.
class Background : Pinned {
 public:
  /// `in_child` runs just before the program starts. Its output goes to `log`.
  Background(std::vector<std::string> words, const std::string& log, const std::function<void()>& in_child = [] {});
  ~Background();

 private:
  pid_t process_;
};

/// Returns false if the condition did not come true in a minute.
bool eventually(const std::function<bool()>& condition);

}  // namespace gputwin::study
