#pragma once

// The library, as other programs use it. docs/library.md says which names stay as they are.
// Only the headers that this one reaches are installed.

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "formats/result_format.hpp"
#include "formats/scenario_format.hpp"
#include "formats/timeline_format.hpp"
#include "sim/simulate.hpp"
#include "workloads/jobs/policies/registry.hpp"
#include "workloads/jobs/scheduling/preemptive.hpp"
