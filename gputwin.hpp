#pragma once

// The library, as other programs use it. docs/library.md says which names stay as they are.

#include "core/error.hpp"
#include "core/format/result_format.hpp"
#include "core/format/timeline_format.hpp"
#include "core/io/quantity_text.hpp"
#include "sim/simulate.hpp"
#include "strategy/scheduling/draft.hpp"
#include "strategy/scheduling/registry.hpp"
#include "study/scenarios.hpp"
