#pragma once

#include "base/assumption.hpp"
#include "base/io/field.hpp"
#include "workloads/model/model.hpp"

namespace gputwin::inline workloads {

/// Reads a Hugging Face config.json as transformers does. An architecture that is not modelled is refused by name.
/// The keys of what it adds to `assumed` count from a training.
Transformer read_hugging_face_config(const Field& config, Assumptions& assumed);

}  // namespace gputwin::inline workloads
