#pragma once

#include <cstddef>
#include <cstdint>

namespace gputwin::real {

// These are the CPU's kernels that are bound by memory; see `Sweep`.

void fill_uniform(float* out, std::size_t count, std::uint64_t seed);
void combine(const float* in, float* out, std::size_t count);
void softmax(const float* in, float* out, std::size_t rows, std::size_t width);
void adam_step(const float* in, float* out, std::size_t count);
void add_to(float* sums, const float* terms, std::size_t count);

}  // namespace gputwin::real
