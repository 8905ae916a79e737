#pragma once

#include "base/assumption.hpp"
#include "base/io/field.hpp"
#include "base/io/schema.hpp"

namespace gputwin::inline base {

/// Reads the list "assumed" of an object. An entry about a key is dropped once someone has changed that key's value.
Assumptions read_assumptions(const Field& object);

/// Call this last, because an entry about a key records the value that `object` has for it.
void write_assumptions(Json& object, const Assumptions& assumptions);

/// Adds a guess about a key, unless there is one already, as there is in a stored file.
void assume(Assumptions& assumptions, std::string_view key, std::string text);
Schema assumptions_schema();

}  // namespace gputwin::inline base
