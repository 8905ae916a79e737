#pragma once

#include "base/assumption.hpp"
#include "base/io/field.hpp"
#include "workloads/model/transformer.hpp"

namespace gputwin::inline workloads {

/// Reads a Hugging Face config.json as transformers does. An architecture that is not modelled is refused by name.
/// Its guesses are added to `assumed`, under keys that start from the training.
Transformer read_hugging_face_config(const Field& config, Assumptions& assumed);

}  // namespace gputwin::inline workloads
