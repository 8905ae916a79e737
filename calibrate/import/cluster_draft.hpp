#pragma once

#include "base/io/json.hpp"
#include "calibrate/import/import.hpp"

namespace gputwin::calibrate {

/// Gives the cluster that the files describe, as a scenario takes it, without its calibration. Each guess is in an
/// "assumed" of it. Throws InputError where the files leave a node's GPUs unknown and the hints do not help.
Json draft_cluster(Import import, const ImportHints& hints);

/// Gives the runs whose logs do not show their nodes the number that they have on that cluster.
void place_runs(Import& import, const ImportHints& hints);

}  // namespace gputwin::calibrate
