#pragma once

#include <vector>

#include "base/io/keys.hpp"
#include "hardware/gpu.hpp"

namespace gputwin::inline hardware {

/// Reads a catalogue name, an object with a `base` and overrides, or an object with every figure.
GpuType read_gpu(const Field& field);
Json write_gpu(const GpuType& gpu);
Schema gpu_schema();

const Keys<GpuType>& gpu_keys();

template <class Object>
void add_peak_keys(std::vector<Key<Object>>& rows, std::string_view by_default) {
  const Value<FlopRate> rate = takes::quantity<FlopRate>();
  for (std::size_t i = 0; i < precision_names.size(); ++i) {
    const auto read = [=](const Field& field, Object& object, auto& /*context*/) {
      object.peaks.at(i) = rate.read(field);
    };
    const auto write = [=](const Object& object, auto& /*context*/) {
      return object.peaks.at(i).positive() ? rate.write(object.peaks.at(i)) : Json();
    };
    rows.emplace_back(precision_names.at(i), rate.schema, "This is the dense peak rate in this precision.",
                      KeyOptions{.by_default = by_default}, read, write);
  }
}

}  // namespace gputwin::inline hardware
