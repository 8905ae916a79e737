#pragma once

// The library, as other programs use it. docs/library.md says which names stay as they are.

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "formats/result_format.hpp"
#include "formats/scenario_format.hpp"
#include "formats/timeline_format.hpp"
#include "sim/simulate.hpp"
#include "workloads/jobs/scheduling/draft.hpp"
#include "workloads/jobs/scheduling/registry.hpp"
