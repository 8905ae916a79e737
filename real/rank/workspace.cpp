#include "real/rank/workspace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "real/device/numbers.hpp"

namespace gputwin::real {

void Workspace::Sizes::cover(const Sizes& other) {
  *this = {std::max(inputs, other.inputs), std::max(outputs, other.outputs), std::max(scores, other.scores)};
}

Workspace::Workspace(Device& device, const Sizes& sizes, Bytes available)
    : device_(device), sizes_{aligned(sizes.inputs), aligned(sizes.outputs), aligned(sizes.scores)} {
  if (size() > available) {
    throw InputError(
        fmt::format("the work does not fit: it needs {} and {} is free; make it smaller, or free the memory",
                    to_text(size()), to_text(available)));
  }
  memory_ = device.allocate(sizes_.inputs + sizes_.outputs + sizes_.scores);
  inputs_ = {memory_.get(), sizes_.inputs};
  outputs_ = {inputs_.start + sizes_.inputs, sizes_.outputs};
  scores_ = outputs_.start + sizes_.outputs;
}

void Workspace::randomize(Precision precision, std::uint64_t seed) {
  device_.fill_random(memory_.get(), (sizes_.inputs + sizes_.outputs + sizes_.scores) / width_of(precision), precision,
                      seed);
}

std::byte* Workspace::Region::next(std::size_t bytes) {
  bytes = aligned(bytes);
  if (bytes > size) throw std::logic_error("an operand is larger than its workspace");
  if (used + bytes > size) used = 0;
  std::byte* const operand = start + used;
  used += bytes;
  return operand;
}

}  // namespace gputwin::real
