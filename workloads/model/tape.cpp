#include "workloads/model/tape.hpp"

#include <array>

namespace gputwin::inline workloads {
namespace {

Ops transfer_then(const Start& transfer, Ops work, bool overlapped) {
  return overlapped ? beside(transfer, std::move(work)) : joined(blocking(transfer), work);
}

Ops then_transfer(Ops work, const Start& transfer, bool overlapped) {
  return overlapped ? beside(transfer, std::move(work)) : joined(std::move(work), blocking(transfer));
}

/// The kernel before an fp8 GEMM casts its input, which leaves a transpose for the weight gradient.
Ops quantised(const Kernel& product) {
  if (product.precision != Precision::fp8) return {product};
  return {memory_kernel("transpose", Bytes(2 * product.shape.m * product.shape.k * product.shape.batch)), product};
}

/// A low-rank adapter is two thin products (Hu et al. 2021).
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

void Tape::add(const Ops& forward, Ops backward) {
  work_.forward = joined(std::move(work_.forward), forward);
  work_.backward = joined(std::move(backward), work_.backward);
}

void Tape::elementwise(std::string_view name, Bytes traffic, int launches) {
  add({memory_kernel(name, traffic, launches)}, {memory_kernel(name, 1.5 * traffic, launches)});
}

Ops Tape::defer_or_return(Ops weight_gradients) {
  if (!pass_.defers_weight_gradients) return weight_gradients;
  work_.weight_gradient = joined(std::move(weight_gradients), work_.weight_gradient);
  return {};
}

void Tape::recompute_forward() {
  work_.backward = joined(work_.forward, work_.backward);
  work_.recomputes_forward = true;
}

Precision Tape::precision_of(const Linear& layer) const { return layer.precise ? pass_.working() : pass_.precision; }

/// What is gathered feeds a GEMM, so it travels in the GEMM's precision.
Start Tape::gather_for(const Linear& layer) const {
  return {slot::tensor, CollectiveOp::all_gather,
          layer.precise ? layer.exchanged : pass_.as_gemm_input(layer.exchanged)};
}

Ops Tape::product(const Linear& layer) const {
  Ops ops = quantised(gemm_kernel(layer.name, layer.shape, precision_of(layer)));
  if (!layer.adapted || pass_.lora_rank == 0) return ops;
  for (const GemmShape& thin : adapter_of(layer.shape, pass_.lora_rank)) {
    ops.emplace_back(gemm_kernel("adapter", thin, pass_.working()));
  }
  ops.emplace_back(memory_kernel("adapter sum", 3 * layer.shape.m * layer.shape.n * pass_.element()));
  return ops;
}

Ops Tape::input_gradient(const Linear& layer) const {
  Linear reversed = layer;
  reversed.name = "input gradient";
  reversed.shape = input_gradient_of(layer.shape);
  return product(reversed);
}

Ops Tape::weight_gradient(const Linear& layer) const {
  if (pass_.lora_rank == 0)
    return {gemm_kernel("weight gradient", weight_gradient_of(layer.shape), precision_of(layer))};
  Ops ops;
  if (!layer.adapted) return ops;
  for (const GemmShape& thin : adapter_of(layer.shape, pass_.lora_rank)) {
    ops.emplace_back(gemm_kernel("weight gradient", weight_gradient_of(thin), pass_.working()));
  }
  return ops;
}

void Tape::column_linear(const Linear& layer, const Ops& weights) {
  const bool overlaps_backward = pass_.overlap_backward_tp || pass_.overlap_tp;
  if (!pass_.sequence_parallel) {
    const Start sum{slot::tensor, CollectiveOp::all_reduce, layer.exchanged};
    add(product(layer), joined(input_gradient(layer), transfer_then(sum, weights, overlaps_backward)));
    return;
  }
  // A rank keeps only its own part of the input, so the backward pass gathers it again for the weight gradient.
  const Start gather = gather_for(layer);
  const Start scatter{slot::tensor, CollectiveOp::reduce_scatter, layer.exchanged};
  add(transfer_then(gather, product(layer), pass_.overlap_tp),
      joined(transfer_then(gather, input_gradient(layer), overlaps_backward),
             transfer_then(scatter, weights, overlaps_backward)));
}

void Tape::row_linear(const Linear& layer, const Ops& weights) {
  const CollectiveOp sum = pass_.sequence_parallel ? CollectiveOp::reduce_scatter : CollectiveOp::all_reduce;
  Ops inputs = input_gradient(layer);
  if (pass_.sequence_parallel) inputs = transfer_then(gather_for(layer), std::move(inputs), pass_.overlap_tp);
  add(then_transfer(product(layer), {slot::tensor, sum, layer.exchanged}, pass_.overlap_tp),
      joined(std::move(inputs), weights));
}

void Tape::linear(const Linear& layer) {
  const Ops weights = defer_or_return(weight_gradient(layer));
  if (pass_.tp == 1 || layer.split == Split::none) {
    add(product(layer), joined(input_gradient(layer), weights));
  } else if (layer.split == Split::columns) {
    column_linear(layer, weights);
  } else {
    row_linear(layer, weights);
  }
}

void Tape::reduce(Bytes tensor) {
  if (pass_.tp == 1) return;
  if (pass_.sequence_parallel) {
    add(blocking({slot::tensor, CollectiveOp::reduce_scatter, tensor}),
        blocking({slot::tensor, CollectiveOp::all_gather, tensor}));
  } else {
    add(blocking({slot::tensor, CollectiveOp::all_reduce, tensor}), {});
  }
}

}  // namespace gputwin::inline workloads
