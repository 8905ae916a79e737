#include "workloads/training/compiler/labels.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gputwin::inline workloads {
namespace {

std::string largest_product(const Role& role, const Routine& routine) {
  GemmShape largest;
  for (const Segment& segment : routine.segments) {
    if (!segment.body) continue;
    for (const Op& op : role.bodies[*segment.body].ops) {
      const auto* kernel = std::get_if<Kernel>(&op);
      if (kernel != nullptr && kernel->kind != KernelKind::flash_attention && kernel->shape.flops() > largest.flops())
        largest = kernel->shape;
    }
  }
  if (!largest.flops().positive()) return "";
  return fmt::format("{:.0f}x{:.0f}x{:.0f}{}", largest.m, largest.n, largest.k,
                     largest.batch > 1 ? fmt::format(", {:.0f} times", largest.batch) : "");
}

}  // namespace

GpuLabels::GpuLabels(const Cluster& cluster, const Program& program, const Worker& worker, GpuId gpu)
    : cluster_(cluster),
      program_(program),
      worker_(worker),
      role_(program.roles[worker.role]),
      gpu_(gpu),
      groups_(worker.channels.size()) {
  for (const Routine& routine : role_.routines) largest_product_of_routine_.push_back(largest_product(role_, routine));
  for (int slot = 0; slot < std::ssize(groups_); ++slot) {
    if (worker.channels[slot] == Worker::no_channel) continue;
    const GpuGroups& groups = channel(slot).groups;
    const auto found = std::ranges::find(groups.gpus, gpu);
    if (found != groups.gpus.end()) groups_[slot] = static_cast<int>(found - groups.gpus.begin()) / groups.size;
  }
}

GpuTrack GpuLabels::track() const {
  GpuTrack track = empty_track(cluster_, gpu_, fmt::format("pipeline {}, stage {}", worker_.pipeline, worker_.stage));
  track.facts.push_back({"micro_batch", static_cast<double>(role_.micro_batch)});
  return track;
}

Lane GpuLabels::lane(int slot) const {
  const std::span<const GpuId> group = channel(slot).groups.group(groups_[slot]);
  return {.name = slot::lane_name(slot), .facts = {{"group", gpus_text(cluster_, {group.begin(), group.end()})}}};
}

Span GpuLabels::pass(int call) const {
  const auto [index, microbatch] = role_.calls[call];
  const Routine& routine = role_.routines[index];
  Span span;
  span.category = name_of(routine.phase);
  span.name = span.category;
  if (routine.phase != Phase::update) span.name += fmt::format(" {}", microbatch);
  if (routine.chunk > 0) span.name += fmt::format(", chunk {}", routine.chunk);
  if (!largest_product_of_routine_[index].empty()) span.facts.push_back({"shape", largest_product_of_routine_[index]});
  return span;
}

Span GpuLabels::transfer(int slot, CollectiveOp op, Bytes bytes, std::size_t number) const {
  const Channel& used = channel(slot);
  Span span{.name = std::string(used.stream == Stream::input ? "read samples" : name_of(op)),
            .category = std::string(name_of(used.stream)),
            .bytes = bytes,
            .bus_factor = used.stream == Stream::input ? 1 : bus_factor(op, used.groups.size)};
  if (used.stream != Stream::pipeline) return span;
  // The id packs the channel, the group and the transfer, which the limits on GPUs and passes keep within 20 bits.
  const auto id = (static_cast<std::uint64_t>(worker_.channels[slot]) << 40U) |
                  (static_cast<std::uint64_t>(groups_[slot]) << 20U) | number;
  span.message = {id, slot == slot::activations_out || slot == slot::gradients_out};
  return span;
}

Fact GpuLabels::waited_for(int slot) { return {"waited_for", slot::lane_name(slot)}; }

}  // namespace gputwin::inline workloads
