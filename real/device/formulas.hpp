#pragma once

// The kernels of every back end compute these formulas for each element. nvcc reads this as C++17.

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define GPUTWIN_ON_ANY_DEVICE __host__ __device__
#else
#define GPUTWIN_ON_ANY_DEVICE
#endif

namespace gputwin::real {

/// Gives a number between -1 and 1, from the top 24 bits of the SplitMix64 hash of a counter.
GPUTWIN_ON_ANY_DEVICE inline float uniform_number(std::uint64_t counter) {
  std::uint64_t bits = (counter + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return static_cast<float>(static_cast<int>(bits >> 40U)) * 0x1p-23F - 1;
}

struct AdamState {
  float weight;
  float first;
  float second;
};

/// This is AdamW without bias correction, with betas of 0.9 and 0.95, a rate of 0.001 and a decay of 0.1. The second
/// moment is read as its magnitude, since it is a random number here.
GPUTWIN_ON_ANY_DEVICE inline AdamState after_adam(AdamState state, float gradient) {
  const float first = 0.9F * state.first + 0.1F * gradient;
  const float second = 0.95F * fabsf(state.second) + 0.05F * gradient * gradient;
  return {state.weight - 1e-3F * (first / (sqrtf(second) + 1e-8F) + 0.1F * state.weight), first, second};
}

}  // namespace gputwin::real
