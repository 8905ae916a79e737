#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cfloat>

#include "real/cuda/kernels.hpp"
#include "real/device/formulas.hpp"

namespace gputwin::real::kernels {
namespace {

constexpr int warp = 32;
constexpr int block_threads = 256;
/// Kernels stride over whatever a grid of this size does not cover.
constexpr std::size_t most_blocks = std::size_t{1} << 20U;

/// One load or store moves at most a pack.
template <class T>
struct alignas(16) Pack {
  static constexpr int size = 16 / sizeof(T);
  T values[size];
};

__device__ float widened(float value) { return value; }
__device__ float widened(__half value) { return __half2float(value); }
__device__ float widened(__nv_bfloat16 value) { return __bfloat162float(value); }

__device__ void store(float value, float& to) { to = value; }
__device__ void store(float value, __half& to) { to = __float2half(value); }
__device__ void store(float value, __nv_bfloat16& to) { to = __float2bfloat16(value); }

__device__ std::size_t first_index() { return static_cast<std::size_t>(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ std::size_t index_stride() { return static_cast<std::size_t>(gridDim.x) * blockDim.x; }

__device__ void store_random(float value, float& to) { to = value; }
__device__ void store_random(float value, __half& to) { store(value, to); }
/// With its last bit clear, neither byte is fp8's NaN.
__device__ void store_random(float value, __nv_bfloat16& to) {
  store(__uint_as_float(__float_as_uint(value) & 0xFFFE0000U), to);
}

template <class T>
__global__ void fill_kernel(T* out, std::size_t count, std::uint64_t seed) {
  for (std::size_t i = first_index(); i < count; i += index_stride()) store_random(uniform_number(seed + i), out[i]);
}

template <class T>
__global__ void combine_kernel(const Pack<T>* __restrict__ in, Pack<T>* __restrict__ out, std::size_t packs) {
  for (std::size_t i = first_index(); i < packs; i += index_stride()) {
    const Pack<T> x = in[i];
    Pack<T> y = in[packs + i];
#pragma unroll
    for (int j = 0; j < Pack<T>::size; ++j) store(0.5F * widened(x.values[j]) + widened(y.values[j]), y.values[j]);
    out[i] = y;
  }
}

/// Holds the largest of some numbers, and the sum of their exponentials relative to it.
struct Normaliser {
  float largest;
  float sum;
};

__device__ Normaliser merged(Normaliser a, Normaliser b) {
  const float largest = fmaxf(a.largest, b.largest);
  return {largest, a.sum * __expf(a.largest - largest) + b.sum * __expf(b.largest - largest)};
}

/// Every thread of the block, which is whole warps, must call it. Each gets the result.
__device__ Normaliser merged_over_block(Normaliser own) {
  __shared__ Normaliser by_warp[block_threads / warp];
  for (int distance = warp / 2; distance > 0; distance /= 2) {
    own = merged(
        own, {__shfl_xor_sync(0xFFFFFFFFU, own.largest, distance), __shfl_xor_sync(0xFFFFFFFFU, own.sum, distance)});
  }
  // The previous row's values may still be being read.
  __syncthreads();
  if (threadIdx.x % warp == 0) by_warp[threadIdx.x / warp] = own;
  __syncthreads();
  Normaliser all = by_warp[0];
  for (unsigned other = 1; other < blockDim.x / warp; ++other) all = merged(all, by_warp[other]);
  return all;
}

/// Each row has a block. A thread writes only the packs that it has read itself, so `out` may be `in`.
template <class T>
__global__ void softmax_kernel(const Pack<T>* in, Pack<T>* out, std::size_t rows, unsigned packs) {
  for (std::size_t row = blockIdx.x; row < rows; row += gridDim.x) {
    Normaliser own{-FLT_MAX, 0};
    for (unsigned i = threadIdx.x; i < packs; i += blockDim.x) {
      const Pack<T> pack = in[row * packs + i];
      Normaliser part{-FLT_MAX, 0};
#pragma unroll
      for (int j = 0; j < Pack<T>::size; ++j) part.largest = fmaxf(part.largest, widened(pack.values[j]));
#pragma unroll
      for (int j = 0; j < Pack<T>::size; ++j) part.sum += __expf(widened(pack.values[j]) - part.largest);
      own = merged(own, part);
    }
    const Normaliser all = merged_over_block(own);
    const float scale = 1 / all.sum;
    for (unsigned i = threadIdx.x; i < packs; i += blockDim.x) {
      Pack<T> pack = in[row * packs + i];
#pragma unroll
      for (int j = 0; j < Pack<T>::size; ++j)
        store(__expf(widened(pack.values[j]) - all.largest) * scale, pack.values[j]);
      out[row * packs + i] = pack;
    }
  }
}

__global__ void adam_kernel(const Pack<float>* __restrict__ in, Pack<float>* __restrict__ out, std::size_t packs) {
  for (std::size_t i = first_index(); i < packs; i += index_stride()) {
    Pack<float> weights = in[i];
    const Pack<float> gradients = in[packs + i];
    Pack<float> first = in[2 * packs + i];
    Pack<float> second = in[3 * packs + i];
#pragma unroll
    for (int j = 0; j < Pack<float>::size; ++j) {
      const AdamState next = after_adam({weights.values[j], first.values[j], second.values[j]}, gradients.values[j]);
      weights.values[j] = next.weight;
      first.values[j] = next.first;
      second.values[j] = next.second;
    }
    out[i] = weights;
    out[packs + i] = first;
    out[2 * packs + i] = second;
  }
}

/// An event that was not ready, or a failure that a library dealt with, must not pass for that of the next launch.
void forget_earlier_status() { static_cast<void>(cudaGetLastError()); }

unsigned blocks_for(std::size_t items, std::size_t items_per_block = block_threads) {
  return static_cast<unsigned>(
      std::clamp<std::size_t>((items + items_per_block - 1) / items_per_block, 1, most_blocks));
}

template <class T>
void launch_fill(void* out, std::size_t count, std::uint64_t seed, cudaStream_t stream) {
  fill_kernel<T><<<blocks_for(count), block_threads, 0, stream>>>(static_cast<T*>(out), count, seed);
}

template <class T>
void launch_combine(const void* in, void* out, std::size_t count, cudaStream_t stream) {
  const std::size_t packs = count / Pack<T>::size;
  combine_kernel<T><<<blocks_for(packs), block_threads, 0, stream>>>(static_cast<const Pack<T>*>(in),
                                                                     static_cast<Pack<T>*>(out), packs);
}

template <class T>
void launch_softmax(const void* in, void* out, std::size_t rows, int width, cudaStream_t stream) {
  // With several packs to a thread, the merging costs little beside the memory traffic.
  constexpr int packs_per_warp = 4 * warp;
  const int packs = width / Pack<T>::size;
  const int threads = std::clamp((packs + packs_per_warp - 1) / packs_per_warp * warp, warp, block_threads);
  softmax_kernel<T><<<blocks_for(rows, 1), threads, 0, stream>>>(static_cast<const Pack<T>*>(in),
                                                                 static_cast<Pack<T>*>(out), rows, packs);
}

}  // namespace

cudaError_t fill_uniform(Element element, void* out, std::size_t count, std::uint64_t seed, cudaStream_t stream) {
  forget_earlier_status();
  if (element == Element::fp32) launch_fill<float>(out, count, seed, stream);
  if (element == Element::fp16) launch_fill<__half>(out, count, seed, stream);
  if (element == Element::bf16) launch_fill<__nv_bfloat16>(out, count, seed, stream);
  return cudaGetLastError();
}

cudaError_t combine(Element element, const void* in, void* out, std::size_t count, cudaStream_t stream) {
  forget_earlier_status();
  if (element == Element::fp32) launch_combine<float>(in, out, count, stream);
  if (element == Element::fp16) launch_combine<__half>(in, out, count, stream);
  if (element == Element::bf16) launch_combine<__nv_bfloat16>(in, out, count, stream);
  return cudaGetLastError();
}

cudaError_t softmax(Element element, const void* in, void* out, std::size_t rows, int width, cudaStream_t stream) {
  forget_earlier_status();
  if (element == Element::fp32) launch_softmax<float>(in, out, rows, width, stream);
  if (element == Element::fp16) launch_softmax<__half>(in, out, rows, width, stream);
  if (element == Element::bf16) launch_softmax<__nv_bfloat16>(in, out, rows, width, stream);
  return cudaGetLastError();
}

cudaError_t adam_step(const void* in, void* out, std::size_t count, cudaStream_t stream) {
  forget_earlier_status();
  const std::size_t packs = count / Pack<float>::size;
  adam_kernel<<<blocks_for(packs), block_threads, 0, stream>>>(static_cast<const Pack<float>*>(in),
                                                               static_cast<Pack<float>*>(out), packs);
  return cudaGetLastError();
}

}  // namespace gputwin::real::kernels
