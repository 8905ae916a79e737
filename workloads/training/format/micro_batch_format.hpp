#pragma once

#include "workloads/training/format/training_format.hpp"

namespace gputwin::inline workloads {

/// Fills in the microbatches that `field` leaves open in a training whose plan has been read, and says so.
void choose_micro_batches(const Field& field, const Cluster& cluster, GpuChoice choice, Training& training);

}  // namespace gputwin::inline workloads
