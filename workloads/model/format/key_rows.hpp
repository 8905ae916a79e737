#pragma once

#include "base/io/keys.hpp"

namespace gputwin::inline workloads {

/// Turns a row of a part into a row of the object that holds the part, whose keys then lie among the object's own.
template <class Object, class Part>
Key<Object> within(Part Object::* part, const Key<Part>& row) {
  Key<Object> outer(
      row.name, row.schema, row.meaning, row.options,
      [part, read = row.read](const Field& field, Object& object, auto& context) {
        read(field, object.*part, context);
      },
      [part, write = row.write](const Object& object, auto& context) { return write(object.*part, context); });
  outer.initial = row.initial;
  return outer;
}

/// The row is written only for the objects that pass the test.
template <class Object>
Key<Object> written_if(auto test, Key<Object> row) {
  row.write = [test, write = row.write](const Object& object, auto& context) {
    return test(object) ? write(object, context) : Json();
  };
  return row;
}

}  // namespace gputwin::inline workloads
