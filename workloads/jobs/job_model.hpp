#pragma once

#include <vector>

#include "workloads/training/training.hpp"

namespace gputwin::inline workloads {

/// A job's training, in every form in which it may run.
struct JobModel {
  struct Form {
    /// Its plan is laid out on GPUs 0, 1, 2 and so on.
    Training training;
    int gpus = 1;
    /// One step is worth this many steps at the job's own batch.
    double gain = 1;
  };

  /// The forms rise in size. The first is the job as it was given.
  std::vector<Form> forms;
};

}  // namespace gputwin::inline workloads
