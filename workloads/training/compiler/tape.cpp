#include "workloads/training/compiler/tape.hpp"

#include "workloads/training/compiler/kernels.hpp"
#include "workloads/training/compiler/slots.hpp"

namespace gputwin::inline workloads {
namespace {

using Ops = std::vector<Op>;

Ops then_needs(const Start& transfer, Ops work, bool overlapped) {
  return overlapped ? beside(transfer, std::move(work)) : joined(blocking(transfer), work);
}

Ops then_sends(Ops work, const Start& transfer, bool overlapped) {
  return overlapped ? beside(transfer, std::move(work)) : joined(std::move(work), blocking(transfer));
}

/// The kernel before an fp8 GEMM casts its input, which leaves a transpose for the weight gradient.
Ops quantised(const Kernel& product) {
  if (product.precision != Precision::fp8) return {product};
  return {memory_kernel("transpose", Bytes(2 * product.shape.m * product.shape.k * product.shape.batch)), product};
}

/// What is gathered feeds a GEMM, so it travels in the GEMM's precision.
Start gather_for(const Linear& layer) {
  const double narrowing = element_size(layer.precision) / element_size(working_precision(layer.precision));
  return {slot::tensor, CollectiveOp::all_gather, layer.exchanged * narrowing};
}

/// The two thin products of a low-rank adapter.
std::array<GemmShape, 2> adapter_of(const GemmShape& shape, double rank) {
  return {{{shape.m, rank, shape.k}, {shape.m, shape.n, rank}}};
}

}  // namespace

Ops blocking(const Start& transfer) { return {transfer, Wait{transfer.slot}}; }

Ops beside(const Start& transfer, Ops work) {
  work.insert(work.begin(), transfer);
  work.emplace_back(Wait{transfer.slot});
  return work;
}

Ops joined(Ops first, const Ops& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void Tape::add(Ops forward, Ops backward, bool recomputed) {
  if (recomputed) backward = joined(forward, backward);
  backward_ = joined(std::move(backward), backward_);
  forward_.insert(forward_.end(), forward.begin(), forward.end());
}

void Tape::elementwise(std::string_view name, Bytes traffic, int launches) {
  add({memory_kernel(name, traffic, launches)}, {memory_kernel(name, 1.5 * traffic, launches)});
}

Ops Tape::product(const Linear& layer) const {
  Ops ops = quantised(gemm_kernel(layer.name, layer.shape, layer.precision));
  if (!layer.adapted || training_.lora_rank == 0) return ops;
  const Precision precision = working_precision(layer.precision);
  for (const GemmShape& thin : adapter_of(layer.shape, training_.lora_rank)) {
    ops.emplace_back(gemm_kernel("adapter", thin, precision));
  }
  ops.emplace_back(memory_kernel("adapter sum", 3 * layer.shape.m * layer.shape.n * element_size(precision)));
  return ops;
}

Ops Tape::input_gradient(const Linear& layer) const {
  Linear reversed = layer;
  reversed.name = "input gradient";
  reversed.shape = input_gradient_of(layer.shape);
  return product(reversed);
}

Ops Tape::weight_gradient(const Linear& layer) {
  Ops ops;
  if (training_.lora_rank == 0) {
    ops.emplace_back(gemm_kernel("weight gradient", weight_gradient_of(layer.shape), layer.precision));
  } else if (layer.adapted) {
    for (const GemmShape& thin : adapter_of(layer.shape, training_.lora_rank)) {
      ops.emplace_back(gemm_kernel("weight gradient", weight_gradient_of(thin), working_precision(layer.precision)));
    }
  }
  if (training_.plan.schedule != Schedule::zero_bubble) return ops;
  deferred_ = joined(std::move(ops), deferred_);
  return {};
}

void Tape::column_linear(const Linear& layer) {
  const bool overlaps_backward = training_.framework.overlaps_backward_tp || training_.plan.overlap_tp;
  if (!training_.plan.sequence_parallel) {
    const Start sum{slot::tensor, CollectiveOp::all_reduce, layer.exchanged};
    add(product(layer), joined(input_gradient(layer), then_needs(sum, weight_gradient(layer), overlaps_backward)));
    return;
  }
  // Only its own part of the input is kept, so the backward pass gathers it again for the weight gradient.
  const Start gather = gather_for(layer);
  const Start scatter{slot::tensor, CollectiveOp::reduce_scatter, layer.exchanged};
  add(then_needs(gather, product(layer), training_.plan.overlap_tp),
      joined(then_needs(gather, input_gradient(layer), overlaps_backward),
             then_needs(scatter, weight_gradient(layer), overlaps_backward)));
}

void Tape::row_linear(const Linear& layer) {
  const bool overlapped = training_.plan.overlap_tp;
  if (!training_.plan.sequence_parallel) {
    add(then_sends(product(layer), {slot::tensor, CollectiveOp::all_reduce, layer.exchanged}, overlapped),
        joined(input_gradient(layer), weight_gradient(layer)));
    return;
  }
  const Start gather = gather_for(layer);
  add(then_sends(product(layer), {slot::tensor, CollectiveOp::reduce_scatter, layer.exchanged}, overlapped),
      joined(then_needs(gather, input_gradient(layer), overlapped), weight_gradient(layer)));
}

void Tape::linear(const Linear& layer) {
  if (tp_ == 1 || layer.split == Split::none) {
    add(product(layer), joined(input_gradient(layer), weight_gradient(layer)));
  } else if (layer.split == Split::columns) {
    column_linear(layer);
  } else {
    row_linear(layer);
  }
}

void Tape::reduce(Bytes tensor) {
  if (tp_ == 1) return;
  if (training_.plan.sequence_parallel) {
    add(blocking({slot::tensor, CollectiveOp::reduce_scatter, tensor}),
        blocking({slot::tensor, CollectiveOp::all_gather, tensor}));
  } else {
    add(blocking({slot::tensor, CollectiveOp::all_reduce, tensor}), {});
  }
}

void Tape::finish(UnitWork& work) const {
  work.forward = forward_;
  work.backward = work.recomputes_forward ? joined(forward_, backward_) : backward_;
  work.weight_gradient = deferred_;
}

}  // namespace gputwin::inline workloads
