#pragma once

#include <string_view>

#include "workloads/training/program.hpp"

namespace gputwin::inline workloads {

inline Kernel gemm_kernel(std::string_view name, const GemmShape& shape, Precision precision) {
  return {name, KernelKind::gemm, precision, shape, shape.flops(), element_size(precision) * shape.elements()};
}

inline Kernel memory_kernel(std::string_view name, Bytes traffic, int launches = 1,
                            KernelKind kind = KernelKind::elementwise) {
  return {.name = name, .kind = kind, .traffic = traffic, .launches = launches};
}

/// The two products that the backward pass makes of a forward one.
inline GemmShape input_gradient_of(const GemmShape& forward) {
  return {forward.m, forward.k, forward.n, forward.batch, Transposed::neither};
}
inline GemmShape weight_gradient_of(const GemmShape& forward) {
  return {forward.k, forward.n, forward.m, forward.batch, Transposed::left};
}

}  // namespace gputwin::inline workloads
